# Each method's published recipe, for tables with `authors_recipes: true`. A later rule wins, and what the authors leave
# unsaid comes from the `cycle` recipe. Where they give a recipe for only one CIFAR, it serves for both.
# docs/params.md lists the methods that have none, and docs/methods.md the departures that remain.
authors_recipes:
  - when: {datasets: [cifar10, cifar100, clothing1m, food101n], methods: [ccr, t_for, t_back, t_both]}
  - when:
      datasets: [cifar10, cifar100, tiny_imagenet, webvision50]
      methods: [confidence_l, confidence_m, confidence_lm]
    base: dual

  # Transition matrices
  - when: {datasets: &cifar [cifar10, cifar100], methods: [volminnet]}
    recipe: {epochs: 80, milestones: [0.375, 0.75]}
  - when: {datasets: *cifar, methods: [t_revision]}
    recipe: {epochs: 200, milestones: [0.2, 0.4]}
    settings: &twenty_plain_epochs {first_stage: 0.1, plain_first_stage: true}
  - {when: {datasets: [cifar100], methods: [t_revision]}, settings: {first_stage: 0.075}}
  - when: {datasets: *cifar, methods: [dual_t]}
    recipe: {epochs: 200, momentum: 0, milestones: [0.25, 0.5, 0.75]}
    settings: *twenty_plain_epochs
  - {when: {datasets: [cifar10], methods: [volminnet, t_revision, dual_t]}, recipe: {network: resnet18}}
  - when: {datasets: *cifar, methods: [forward]}
    recipe: {<<: &short {epochs: 120, milestones: [0.3333, 0.6667]}, lr: 0.1}
    settings: {first_stage: 1}
  - when: {datasets: [cifar100], methods: [forward]}
    recipe: {<<: &long {epochs: 150, milestones: [0.5333, 0.8]}, weight_decay: 1.0e-3}
  - when: {datasets: *cifar, methods: [ptd]}
    recipe: {epochs: 50, milestones: [], augment: none}
    settings: {plain_first_stage: true}
  - when: {datasets: *cifar, methods: [meidtm]}
    recipe: {epochs: 60, weight_decay: 1.0e-3, milestones: [0.6667, 0.9167], warmup: 0.1667}

  # Robust losses
  - {when: {datasets: *cifar, methods: [gce]}, recipe: *short}
  - {when: {datasets: [cifar100], methods: [gce]}, recipe: *long}
  - when: {datasets: *cifar, methods: [peer_loss]}
    recipe: {network: preact_resnet18, epochs: 300, lr: 0.1, warmup: 0.0667,
             milestones: [0.1333, 0.2667, 0.4, 0.5333, 0.6667, 0.8, 0.9333]}
    settings: {ramp: 0.0667}
  - when: {datasets: [cifar100], methods: [peer_loss]}
    recipe: {epochs: 250, weight_decay: 5.0e-4, milestones: [0.24, 0.4], warmup: 0.4}
    settings: {ramp: 0}
  - when: {datasets: *cifar, methods: [cores2]}
    recipe: {epochs: 100, batch_size: 64, lr: 0.1, momentum: 0, weight_decay: 0, milestones: [0.5], validation: 0}
  - when: {datasets: *cifar, methods: [cal]}
    recipe: {epochs: 100, lr: 0.1, weight_decay: 5.0e-4, milestones: [0.6], validation: 0}
    settings: {probability_floor: 1.0e-8}

  # Small-loss selection
  - when: {datasets: *cifar, methods: [co_teaching, co_teaching_plus, jocor]}
    recipe:
      <<: &adam {optimizer: adam, lr: 1.0e-3, momentum: 0.9, weight_decay: 0, schedule: linear, late_momentum: 0.1}
      epochs: 200
      lr_hold: 0.4
      warmup: 0.05
      augment: none
      validation: 0
  - {when: {datasets: [cifar100], methods: [co_teaching, jocor]}, recipe: {lr_hold: 0.5}}
  - {when: {datasets: [cifar10], methods: [co_teaching_plus]}, settings: {disagreement_after: 0.1}}
  - {when: {datasets: [cifar100], methods: [co_teaching_plus]}, settings: {disagreement_after: 0.025}}

  # Corrected targets
  - when: {datasets: *cifar, methods: [dyr]}
    recipe: {<<: &arazo {network: preact_resnet18, lr: 0.1, validation: 0}, epochs: 120,
             milestones: [0.25, 0.6667, 0.9167]}
    settings: {warmup: 0.25}
  - when: {datasets: *cifar, methods: [m_dyr]}
    recipe: {<<: *arazo, epochs: 300, milestones: [0.3333, 0.8333]}
    settings: {warmup: 0.35}
  - {when: {datasets: *cifar, methods: [joint_opt]}, recipe: {<<: *short, lr: 0.2}, settings: {relabel_lr: 0.03}}
  - when: {datasets: *cifar, kinds: [symmetric], rate: {at_least: 0.6}, methods: [joint_opt]}
    settings: {relabel_lr: 0.08}
  - {when: {datasets: *cifar, methods: [elr]}, recipe: {<<: *short, lr: 0.02, weight_decay: 1.0e-3}}
  - {when: {datasets: [cifar100], methods: [elr]}, recipe: *long}
  - when: {datasets: *cifar, methods: [elr_plus]}
    recipe: {<<: &preact {network: preact_resnet18, lr: 0.02, weight_decay: 5.0e-4}, epochs: 200, milestones: [0.75]}
  - {when: {datasets: [cifar100], methods: [elr_plus]}, recipe: {epochs: 250, milestones: [0.8]}}
  - when: {datasets: *cifar, methods: [sop]}
    recipe: {<<: *short, lr: 0.02, weight_decay: 5.0e-4, validation: 0}
  - when: {datasets: *cifar, methods: [sop_plus]}
    recipe: {<<: *preact, epochs: 300, schedule: cosine, final_lr: 2.0e-4, validation: 0}
  - {when: {datasets: [cifar100], methods: [sop, sop_plus]}, recipe: {weight_decay: 1.0e-3}}

  # Semi-supervised methods
  - when: {datasets: *cifar, methods: [dividemix*]}
    recipe: {<<: *preact, epochs: 300, batch_size: 64, milestones: [0.5], warmup: 0.0333, validation: 0}
  - {when: {datasets: [cifar100], methods: [dividemix*]}, recipe: {warmup: 0.1}}
  - when: {datasets: *cifar, methods: [promix]}
    recipe: {<<: &kaiming {network: resnet18, initialization: kaiming, validation: 0}, epochs: 600, batch_size: 256,
             lr: 0.05, weight_decay: 5.0e-4, schedule: cosine, final_lr: 5.0e-5, warmup: 0.0167}
  - {when: {datasets: [cifar100], methods: [promix]}, recipe: {warmup: 0.05}}
  - when: {datasets: *cifar, methods: [disc]}
    recipe: {<<: *kaiming, epochs: 200, lr: 0.1, momentum: 0, weight_decay: 1.0e-3, milestones: [0.4, 0.8], warmup: 0.1}
  - {when: {datasets: *cifar, kinds: [instance], methods: [disc]}, recipe: {network: resnet34, warmup: 0.075}}
  - {when: {datasets: *cifar, rate: {above: 0.6}, methods: [disc]}, recipe: {<<: *adam, lr_hold: 0.6}}

  # SWAG has a schedule of its own.
  - {when: {datasets: *cifar, methods: [swag]}, recipe: {epochs: 300, lr: 0.1, weight_decay: 3.0e-4, validation: 0}}

  # Real-world noise. Food-101N takes Clothing1M's recipes.
  - {when: {datasets: &real_world [clothing1m, food101n], methods: [dividemix*]}, recipe: {milestones: [0.5]}}
  - {when: {datasets: *real_world, methods: [dividemix]}, quoted: true}
  - when: {datasets: *real_world, methods: [deepself]}
    recipe: {epochs: 15, epoch_samples: null, batch_size: 128, weight_decay: 5.0e-3, milestones: [0.3333, 0.6667],
             warmup: 0.3333}
    quoted: true
