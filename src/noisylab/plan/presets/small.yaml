# Minutes a run on a CPU: the papers' datasets, cut down, and a small CNN.
members: 3
datasets:
  fashion_mnist: {train_size: 25000}
  cifar10: {train_size: 25000}
  cifar100: {train_size: 25000}
  tiny_imagenet: {train_size: 25000, image_size: 32}
  webvision50: {train_size: 25000}
  clothing1m: {train_size: 25000}
  food101n: {train_size: 25000, test_size: 10000}
large_images: {image_size: 48}
recipes:
  dual: {widths: [32, 64, 128], epochs: 12, batch_size: 128, lr: 0.05, milestones: [0.65, 0.85], warmup: 0.35}
  cycle:
    {widths: [32, 64, 128], epochs: 14, batch_size: 128, lr: 0.05, milestones: [0.65, 0.85], warmup: 0.2,
     validation: 0.1}
# The published optimiser of the matrices assumes ten times as many steps.
methods:
  ccr: &quick_matrix {matrix_optimizer: adam, matrix_lr: 0.03}
  t_for: *quick_matrix
  volminnet: *quick_matrix
  confidence_ccr: *quick_matrix
  # With soft targets, a backward matrix that moves quickly collapses onto one class.
  t_both: {<<: *quick_matrix, backward_lr: 1.0e-4}
  t_back: &still_matrix {matrix_lr: 1.0e-4}
  dividemix_ccr: *quick_matrix
  dividemix_t_for: *quick_matrix
  dividemix_volminnet: *quick_matrix
  dividemix_t_back: *still_matrix
