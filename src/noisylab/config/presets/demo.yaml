# Minutes on two cores, with no network. The papers' tables run on the sample that the package ships.
members: 3
stand_in: {dataset: fashion_sample, real_noise: instance-0.3}
# Stronger corruptions and no augmentation let a small network overfit noise as a large one does.
corruptions: {constants: 224}
large_images: {image_size: 32}
recipes:
  dual:
    {widths: [16, 32, 32], downsample: stride, epochs: 15, batch_size: 128, lr: 0.1, augment: none, warmup: 0.25}
  cycle:
    {widths: [8, 16, 32], downsample: pool, epochs: 15, batch_size: 64, lr: 0.02, milestones: [0.7, 0.9], warmup: 0.2,
     validation: 0.1}
# What a run of under a thousand steps needs. The published optimiser of the matrices would barely move them.
methods:
  ccr: &quick_matrix {matrix_optimizer: adam, matrix_lr: 0.03}
  t_for: *quick_matrix
  volminnet: *quick_matrix
  confidence_ccr: *quick_matrix
  # With soft targets, a backward matrix that moves quickly collapses onto one class.
  t_both: {<<: *quick_matrix, backward_lr: 1.0e-4}
  t_back: &still_matrix {matrix_lr: 1.0e-4, backward_start: -4}
  peer_loss: {peer_weight: 3, ramp: 0.8}
  dual_t: {anchor_quantile: 1}
  t_revision: {revision_stage: 0.2}
  co_teaching_plus: {disagreement_after: 0.4}
  jocor: {agreement_weight: 0.5}
  dmi: {first_stage: 0.5, lr: 2.0e-5}
  joint_opt: {first_stage: 1, window: 0.15}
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
tables:
  # Fewer values, further apart: with ten classes, the paper's thresholds for a hundred would filter next to nothing.
  table3: {vary: {label_threshold: [0.02, 0.1, 0.2], image_fraction: [0.02, 0.05, 0.1]}}
  ensemble_size: {vary: {members: [1, 2, 3, 5]}}
  # The sample has no human labels.
  leaderboard: {noises: [clean, 0.4y, pair-0.45, classmap-0.4, instance-0.4, 0.4y+0.3x]}
