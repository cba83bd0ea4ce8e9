# The papers' tables on the whole datasets, with heads on frozen features. benchmarks/tune_features.py chose the values.
members: 5
recipes:
  # Linear members would all reach the one optimum of their loss, so the ensembles have a hidden layer.
  dual:
    <<: &head {features: facebook/dinov2-small, epochs: 10, batch_size: 512, schedule: cosine, augment: none}
    network: mlp
    hidden: 256
    warmup: 0.2
    lr: 0.1
    weight_decay: 1.0e-3
    feature_noise: 1.0
  cycle: {<<: *head, network: linear, warmup: 0.1, validation: 0.1, lr: 0.1, weight_decay: 1.0e-3, feature_noise: 1.0}
methods:
  dyr: &with_the_filters {warmup: 0.2}
  m_dyr: {<<: *with_the_filters, alpha: 0.2}
  ccr: &quick_matrix {matrix_optimizer: adam, matrix_lr: 0.1}
  t_for: *quick_matrix
  confidence_ccr: *quick_matrix
  t_both: {<<: *quick_matrix, backward_lr: 1.0e-4}
  t_back: &still_matrix {matrix_lr: 1.0e-4, backward_start: -9}
  volminnet: &slower_matrix {matrix_optimizer: adam, matrix_lr: 0.03}
  t_revision: {revision_stage: 0.2}
  co_teaching_plus: {disagreement_after: 0.8}
  jocor: {agreement_weight: 0.1}
  dmi: {lr: 1.0e-6, first_stage: 0.5}
  elr: {target_weight: 3, target_momentum: 0.7}
  joint_opt: {entropy_weight: 0.8, first_stage: 1, window: 0.15}
  dividemix: &mixing {unlabelled_weight: 25, alpha: 0.5, confidence_penalty: true}
  dividemix_ccr: {<<: [*mixing, *quick_matrix]}
  dividemix_t_for: {<<: [*mixing, *quick_matrix]}
  dividemix_volminnet: {<<: [*mixing, *slower_matrix]}
  dividemix_t_back: {<<: [*mixing, *still_matrix]}
  ptd: {revision_lr: 1.0e-4, first_stage: 0.3, revision_stage: 0.2}
  cal: {margin: 1}
  cleannet: {detector_optimizer: adam, detector_lr: 1.0e-3, first_stage: 0.1, detector_stage: 0.3}
  deepself: {corrected_weight: 0.2}
  prism: {metric_weight: 0.001, memory: 1024, embedding: 64}
  mean_field: {prior_deviation: 0.03}
  swag: {draws: 5}
  hyper_ensemble: {candidates: 1}
  elr_plus: {target_weight: 3, target_momentum: 0.7}
  sop: &quick_residual {u_lr: 10}
  sop_plus: *quick_residual
  promix: {threshold: 0.4, prior_momentum: 0.99}
rules:
  # These values depend on the count of classes.
  - {when: {datasets: &many [cifar100, tiny_imagenet], methods: [gce]}, settings: {q: 0.5}}
  - {when: {datasets: *many, methods: [sl]}, settings: {ce_weight: 0.3, reverse_weight: 1}}
  - {when: {datasets: *many, methods: [peer_loss]}, settings: {peer_weight: 0.1}}
  - {when: {datasets: *many, methods: [cores2]}, settings: {beta: 10}}
  - {when: {datasets: *many, methods: [cal]}, settings: {scale: 0.5}}
  - {when: {datasets: *many, methods: [dual_t]}, settings: {anchor_quantile: 1}}
  - {when: {datasets: *many, methods: [forward, t_revision]}, settings: {anchor_quantile: 0.999}}
  # A linear head wants other values than the `dual` recipe's.
  - {when: {recipes: [cycle], methods: [dyr]}, settings: {warmup: 0.6}}
  - {when: {recipes: [cycle], methods: [m_dyr]}, settings: {alpha: 32}}
  - {when: {recipes: [cycle], datasets: *many, methods: [cores2]}, settings: {beta: 0.5}}
  - {when: {recipes: [cycle], datasets: *many, methods: [confidence_l, confidence_lm]}, settings: {label_threshold: 0.01}}
  - {when: {recipes: [cycle], methods: [co_teaching_plus]}, settings: {disagreement_after: 0.1}}
  - {when: {recipes: [cycle], datasets: *many, methods: [gce]}, settings: {q: 0.7}}
  - {when: {recipes: [cycle], datasets: *many, methods: [jocor]}, settings: {agreement_weight: 0.5}}
  - {when: {recipes: [cycle], datasets: *many, methods: [peer_loss]}, settings: {peer_weight: 0.95}}
  - {when: {recipes: [cycle], datasets: *many, methods: [sl]}, settings: {ce_weight: 0.1}}
  - {when: {recipes: [cycle], datasets: *many, methods: [sop]}, settings: {u_lr: 100}}
  - {when: {recipes: [cycle], datasets: &ten [cifar10, fashion_mnist], methods: [cal]}, settings: {scale: 10}}
  - {when: {recipes: [cycle], datasets: *ten, methods: [cores2]}, settings: {beta: 10}}
  - {when: {recipes: [cycle], datasets: *ten, methods: [dividemix*]}, settings: {unlabelled_weight: 0}}
  - {when: {recipes: [cycle], datasets: *ten, methods: [forward]}, settings: {anchor_quantile: 0.995}}
  - {when: {recipes: [cycle], datasets: *ten, methods: [gce]}, settings: {q: 0.9}}
  - {when: {recipes: [cycle], datasets: *ten, methods: [prism]}, settings: {metric_weight: 0.01}}
  - {when: {recipes: [cycle], datasets: *ten, methods: [sop_plus]}, settings: {u_lr: 100}}
  # The value of Cui et al. At 50 classes auto is 0.04, above every one that they tried.
  - {when: {datasets: [webvision50], methods: [confidence_l, confidence_lm]}, settings: {label_threshold: 0.02}}
# What 0.2.0 had in place of the values above, so that `noisylab status` can say why a run must be trained.
corrected:
  - when: {recipes: [cycle]}
    recipe: {lr: 0.03, weight_decay: 1.0e-2, feature_noise: 0.5}
    reason: &own_recipe "the rows of its table did not share one recipe, and this one had {before}"
  - when:
      recipes: [cycle]
      methods:
        [ccr, confidence_ccr, t_for, t_back, t_both, volminnet, forward, dual_t, t_revision, co_teaching_plus, elr,
         joint_opt, dividemix, dividemix_ccr, dividemix_t_for, dividemix_volminnet, dividemix_t_back, robust,
         cleannet, elr_plus, prism, promix, sop, sop_plus, swag, cores2, m_dyr]
    recipe: {weight_decay: 1.0e-3, feature_noise: 1.0}
    reason: *own_recipe
  - when: {recipes: [cycle], methods: [dividemix, dividemix_ccr, dividemix_t_for, dividemix_volminnet, dividemix_t_back]}
    recipe: {lr: 0.1}
    reason: *own_recipe
  - when: {recipes: [cycle], methods: [co_teaching_plus]}
    settings: {disagreement_after: 0.8}
    reason: &retuned "its settings were chosen for another recipe or dataset, and were {before}"
  - {when: {recipes: [cycle], datasets: *many, methods: [gce]}, settings: {q: 0.5}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *many, methods: [jocor]}, settings: {agreement_weight: 0.1}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *many, methods: [peer_loss]}, settings: {peer_weight: 0.1}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *many, methods: [sl]}, settings: {ce_weight: 0.3}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *many, methods: [sop]}, settings: {u_lr: 10.0}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [cal]}, settings: {scale: 1.0}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [cores2]}, settings: {beta: 2.0}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [dividemix*]}, settings: {unlabelled_weight: 25.0}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [forward]}, settings: {anchor_quantile: 0.97}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [gce]}, settings: {q: 0.7}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [prism]}, settings: {metric_weight: 0.001}, reason: *retuned}
  - {when: {recipes: [cycle], datasets: *ten, methods: [sop_plus]}, settings: {u_lr: 10.0}, reason: *retuned}
