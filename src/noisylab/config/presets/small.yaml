# Minutes a run on a CPU: the papers' datasets, cut down, and a small CNN.
members: 3
datasets:
  fashion_mnist: {train_size: 25000}
  cifar10: {train_size: 25000}
  cifar100: {train_size: 35000}
  tiny_imagenet: {train_size: 25000, image_size: 32}
  webvision50: {train_size: 25000}
  clothing1m: {train_size: 25000}
  food101n: {train_size: 25000, test_size: 10000}
large_images: {image_size: 48}
# With augmentation, so short a run would never overfit wrong labels. Strong weight decay wins some accuracy back.
recipes:
  dual: &short
    {widths: [16, 32, 128], epochs: 12, batch_size: 128, lr: 0.05, weight_decay: 2.0e-3, milestones: [0.4],
     augment: none, warmup: 0.25}
  cycle: {<<: *short, validation: 0.1}
methods:
  # As in the authors' schedules, bootstrapping starts when the learning rate drops.
  dyr: {warmup: 0.4}
  m_dyr: {warmup: 0.4}
  # The published optimiser of the matrices assumes ten times as many steps.
  ccr: &quick_matrix {matrix_optimizer: adam, matrix_lr: 0.03}
  t_for: *quick_matrix
  volminnet: *quick_matrix
  confidence_ccr: *quick_matrix
  # With soft targets, a backward matrix that moves quickly collapses onto one class.
  t_both: {<<: *quick_matrix, backward_lr: 1.0e-4}
  t_back: &still_matrix {matrix_lr: 1.0e-4}
  # The authors' values for Clothing1M. Those for CIFAR assume 300 epochs.
  dividemix: &light_mixing {unlabelled_weight: 0, alpha: 0.5, confidence_penalty: true}
  dividemix_ccr: {<<: [*light_mixing, *quick_matrix]}
  dividemix_t_for: {<<: [*light_mixing, *quick_matrix]}
  dividemix_volminnet: {<<: [*light_mixing, *quick_matrix]}
  dividemix_t_back: {<<: [*light_mixing, *still_matrix]}
  # As in the demo.
  ptd: {first_stage: 0.3, revision_stage: 0.2}
  cleannet: {detector_optimizer: adam, detector_lr: 1.0e-3, first_stage: 0.5, detector_stage: 0.3}
  prism: {metric_weight: 0.01, memory: 1024, embedding: 64}
  swag: {draws: 5}
  hyper_ensemble: {candidates: 2}
  promix: {prior_momentum: 0.99}
rules:
  # With this many classes the authors' values underfit in twelve epochs. CIFAR-100's noisy validation data chose these.
  - {when: {datasets: &many [cifar100, tiny_imagenet], methods: [gce]}, settings: {q: 0.3}}
  - {when: {datasets: *many, methods: [cores2]}, settings: {beta: 2}}
  - {when: {datasets: *many, methods: [m_dyr]}, settings: {alpha: 0.2}}
  # The value of Cui et al. At 50 classes auto is 0.04, above every one that they tried.
  - {when: &webvision_filter {datasets: [webvision50], methods: [confidence_l, confidence_lm]},
     settings: {label_threshold: 0.02}}
# What 0.1.0 had in place of the values above, so that `noisylab status` can say why a run must be trained.
corrected:
  - when: *webvision_filter
    settings: {label_threshold: 0.04}
    reason: the preset's label_threshold on WebVision was above every value that Cui et al. tried
