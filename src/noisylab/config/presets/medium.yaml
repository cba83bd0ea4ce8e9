# The papers' tables from pixels, in hours on a CPU: whole datasets, with augmentation, and a compact network.
members: 3
large_images: {image_size: 64}
recipes:
  dual: &compact
    {network: compact_cnn, widths: [64, 128, 256], depth: 2, downsample: stride, precision: fastest, epochs: 30,
     batch_size: 256, lr: 0.2, nesterov: true, weight_decay: 1.0e-3, schedule: cosine, lr_warmup: 0.05, warmup: 0.25}
  cycle: {<<: *compact, validation: 0.1}
methods:
  # The published optimiser of the matrices assumes five times as many steps.
  ccr: &quick_matrix {matrix_optimizer: adam, matrix_lr: 0.03}
  t_for: *quick_matrix
  volminnet: *quick_matrix
  confidence_ccr: *quick_matrix
  # The rest is as in `small`.
  t_both: {<<: *quick_matrix, backward_lr: 1.0e-4}
  t_back: &still_matrix {matrix_lr: 1.0e-4}
  dyr: {warmup: 0.4}
  m_dyr: {warmup: 0.4}
  dividemix: &light_mixing {unlabelled_weight: 0, alpha: 0.5, confidence_penalty: true}
  dividemix_ccr: {<<: [*light_mixing, *quick_matrix]}
  dividemix_t_for: {<<: [*light_mixing, *quick_matrix]}
  dividemix_volminnet: {<<: [*light_mixing, *quick_matrix]}
  dividemix_t_back: {<<: [*light_mixing, *still_matrix]}
  ptd: {first_stage: 0.3, revision_stage: 0.2}
  cleannet: {detector_optimizer: adam, detector_lr: 1.0e-3, first_stage: 0.5, detector_stage: 0.3}
  prism: {metric_weight: 0.01, memory: 1024, embedding: 64}
  swag: {draws: 5}
  hyper_ensemble: {candidates: 2}
  promix: {prior_momentum: 0.99}
rules:
  - {when: {datasets: &many [cifar100, tiny_imagenet], methods: [gce]}, settings: {q: 0.3}}
  - {when: {datasets: *many, methods: [cores2]}, settings: {beta: 2}}
  - {when: {datasets: *many, methods: [m_dyr]}, settings: {alpha: 0.2}}
  # The value of Cui et al. At 50 classes auto is 0.04, above every one that they tried.
  - {when: {datasets: [webvision50], methods: [confidence_l, confidence_lm]}, settings: {label_threshold: 0.02}}
