# The papers' datasets, networks and schedules. These need GPUs.
members: 5
recipes:
  # Cui et al. publish only the network, the optimiser and the batch size. The rest is the usual recipe for CIFAR-100.
  dual: {network: resnet18, epochs: 200, batch_size: 256, lr: 0.1, weight_decay: 5.0e-4, milestones: [0.5, 0.75],
         warmup: 0.25, augment: resized_crop}
  # As in the code of Cheng et al.: 10 epochs of warm-up, then 60 with drops after 30 and 45.
  cycle: {network: resnet34, epochs: 70, batch_size: 128, lr: 0.01, weight_decay: 1.0e-4, milestones: [0.5714, 0.7857],
          warmup: 0.1429, validation: 0.1, initialization: pytorch}
methods:
  # As in the authors' schedule, bootstrapping starts five epochs after the first drop. Rules do the same for `cycle`.
  dyr: &after_the_drop {warmup: 0.525}
  m_dyr: *after_the_drop
  # The authors' best results are at 0.85 to 0.9.
  jocor: {agreement_weight: 0.85}
tables:
  cycle_table1: &five {seeds: [0, 1, 2, 3, 4]}
  cycle_table2: *five
  cycle_table3: *five
  cycle_estimators: *five
  cycle_weights: *five
# A rule may change the recipe by dataset alone. paper_authors.yaml has each method's own recipe.
rules:
  # 10 epochs of warm-up, then 100 with drops after 30 and 60.
  - when: {recipes: [cycle], datasets: [cifar100]}
    recipe: {epochs: 110, milestones: [0.3636, 0.6364], warmup: 0.0909}
  # torchvision's first ImageNet weights; 80 epochs, of which one is warm-up, with a drop every 30.
  - when: {recipes: [cycle], datasets: [clothing1m, food101n]}
    recipe: {network: resnet50.tv_in1k, epochs: 80, epoch_samples: 32000, batch_size: 32, lr: 0.002,
             weight_decay: 1.0e-3, milestones: [0.375, 0.75], warmup: 0.0125}

  # The authors' counts of epochs for first stages and ramps, as fractions of the recipes above.
  - {when: {datasets: [cifar10], methods: [co_teaching_plus]}, settings: {disagreement_after: 0.2857}}
  - {when: {datasets: [cifar100], methods: [co_teaching_plus]}, settings: {disagreement_after: 0.0455}}
  - {when: {datasets: [cifar100], methods: [t_revision]}, settings: {first_stage: 0.1364}}
  - {when: {datasets: [cifar100], methods: [forward, dual_t]}, settings: {first_stage: 0.1818}}
  - {when: {datasets: [cifar100], methods: [peer_loss]}, settings: {ramp: 0.1818}}
  - {when: {recipes: [cycle], methods: &dyr [dyr, m_dyr]}, settings: {warmup: 0.6429}}
  - {when: {recipes: [cycle], datasets: [cifar100], methods: *dyr}, settings: {warmup: 0.4091}}
  - {when: {recipes: [cycle], datasets: [clothing1m, food101n], methods: *dyr}, settings: {warmup: 0.4375}}

  # The authors' settings for each kind of noise, or the nearest known ones. A later rule wins. A rate is the share of
  # labels that are wrong. Most authors redraw a label from all classes, so on CIFAR-10 their 20 % is a rate of 0.18.
  - {when: {datasets: [cifar10], kinds: [classmap], methods: [elr, elr_plus]},
     settings: {target_momentum: 0.9, target_weight: 1}}
  - when: {datasets: [cifar10], kinds: [symmetric], rate: {at_least: 0.6}, methods: [joint_opt]}
    settings: {prior_weight: 1.2, entropy_weight: 0.8}
  - {when: {datasets: [cifar100], methods: [dividemix*]}, settings: {unlabelled_weight: 150}}
  - when: {datasets: [cifar100], rate: &light {at_most: 0.2}, methods: [dividemix*]}
    settings: {unlabelled_weight: 25}
  - when: {datasets: [cifar10], kinds: [clean, symmetric, randmat], rate: *light, methods: [dividemix*]}
    settings: {unlabelled_weight: 0}
  - when: {datasets: [cifar10], kinds: &flips [pair, classmap], methods: [dividemix*]}
    settings: {unlabelled_weight: 0}
  - {when: {kinds: *flips, methods: [dividemix*, promix]}, settings: {confidence_penalty: true}}
  - when: {kinds: [symmetric], rate: {above: 0.8}, methods: [dividemix*]}
    settings: {clean_threshold: 0.6, loss_epochs: 5}
  - {when: {datasets: [cifar100], methods: [swag]}, settings: {final_rate: 0.5}}
  - when: {datasets: [cifar100], kinds: [classmap], rate: {at_least: 0.4}, methods: [sop, sop_plus]}
    settings: {u_lr: 0.1, v_lr: 100}
  - {when: {kinds: [clean, symmetric], rate: *light, methods: [promix]}, settings: {small_loss_share: 0.7}}
  - {when: {kinds: *flips, methods: [disc]}, settings: {threshold_momentum: 0.95}}
  - {when: {rate: {at_least: 0.6}, methods: [disc]}, settings: &heavy {threshold_momentum: 0.95, hard_weight: 0.2}}
  - {when: {kinds: [symmetric], rate: {at_least: 0.54}, methods: [disc]}, settings: *heavy}

  # Real-world noise. Food-101N takes Clothing1M's values for DivideMix, since none are published.
  - when: {recipes: [cycle], datasets: [clothing1m, food101n], methods: [dividemix*]}
    settings: {alpha: 0.5, unlabelled_weight: 0, confidence_penalty: true}
  - {when: {datasets: [clothing1m], methods: [sl]}, settings: {ce_weight: 1, reverse_weight: 0.1, log_zero: -4}}
  - {when: {datasets: [clothing1m], methods: [elr]}, settings: {target_momentum: 0.7, target_weight: 3}}
  - {when: {datasets: [clothing1m], methods: [dmi]}, settings: {lr: 1.0e-6, batch_size: 256}}
  # The published estimates of the noise rates.
  - {when: {datasets: [clothing1m], methods: [co_teaching*, jocor, prism]}, settings: {noise_rate: 0.3846}}
  - {when: {datasets: [food101n], methods: [co_teaching*, jocor, prism]}, settings: {noise_rate: 0.1966}}
  # The value of Cui et al. At 50 classes auto is 0.04, above every one that they tried.
  - {when: &webvision_filter {datasets: [webvision50], methods: [confidence_l, confidence_lm]},
     settings: {label_threshold: 0.02}}
# What earlier releases had in place of the values above, so that `noisylab status` can say why a run must be trained.
corrected:
  # 0.2.0
  - when: {<<: &on_cifar {recipes: [cycle], datasets: [cifar10, cifar100]}, methods: [ptd]}
    recipe: {epochs: 50, milestones: [], augment: none}
    <<: &own_recipe
      reason: "this method did not have the recipe of the table's other rows, but {before}"
  - when: {<<: *on_cifar, methods: [cal]}
    recipe: {epochs: 100, lr: 0.1, weight_decay: 5.0e-4, milestones: [0.6]}
    <<: *own_recipe
  - when: {<<: *on_cifar, methods: [meidtm]}
    recipe: {epochs: 60, weight_decay: 1.0e-3, milestones: [0.6667, 0.9167], warmup: 0.1667}
    <<: *own_recipe
  - when: {<<: *on_cifar, methods: [elr_plus]}
    recipe: {network: preact_resnet18, epochs: 200, lr: 0.02, weight_decay: 5.0e-4, milestones: [0.75]}
    <<: *own_recipe
  - when: {<<: *on_cifar, methods: [sop]}
    recipe: {epochs: 120, lr: 0.02, weight_decay: 5.0e-4, milestones: [0.3333, 0.6667]}
    <<: *own_recipe
  - when: {<<: *on_cifar, methods: [sop_plus]}
    recipe: {network: preact_resnet18, epochs: 300, lr: 0.02, weight_decay: 5.0e-4, schedule: cosine}
    <<: *own_recipe
  - when: {<<: *on_cifar, methods: [promix]}
    recipe: {network: resnet18, epochs: 600, batch_size: 256, lr: 0.05, weight_decay: 5.0e-4, schedule: cosine,
             warmup: 0.0167}
    <<: *own_recipe
  - when: {<<: *on_cifar, methods: [disc]}
    recipe: {network: resnet18, epochs: 200, lr: 0.1, momentum: 0, weight_decay: 1.0e-3, milestones: [0.4, 0.8],
             warmup: 0.1}
    <<: *own_recipe
  - when: {<<: &on_cifar100 {recipes: [cycle], datasets: [cifar100]}, methods: [elr_plus]}
    recipe: {epochs: 250, milestones: [0.8]}
    <<: *own_recipe
  - {when: {<<: *on_cifar100, methods: [sop, sop_plus]}, recipe: {weight_decay: 1.0e-3}, <<: *own_recipe}
  - {when: {<<: *on_cifar100, methods: [promix]}, recipe: {warmup: 0.05}, <<: *own_recipe}
  - when: {<<: *on_cifar, noises: [instance-*], methods: [disc]}
    recipe: {network: resnet34, warmup: 0.075}
    <<: *own_recipe
  - when: {<<: *on_cifar, noises: [0.7y, 0.8y, 0.9y], methods: [disc]}
    recipe: {optimizer: adam, lr: 1.0e-3, momentum: 0.9, weight_decay: 0, schedule: cosine}
    <<: *own_recipe
  - when: {<<: &real_world {recipes: [cycle], datasets: [clothing1m, food101n]}, methods: [dividemix*]}
    recipe: {milestones: [0.5]}
    <<: *own_recipe
  - when: {<<: *real_world, methods: [deepself]}
    recipe: {weight_decay: 5.0e-3, milestones: [0.3333, 0.6667], warmup: 0.3333}
    <<: *own_recipe

  - when: {datasets: [cifar10], methods: [joint_opt]}
    settings: {prior_weight: 0.8, entropy_weight: 0.4}
    <<: &by_name
      reason: "the preset chose settings by the noise's name and not by its rate and kind, which gave {before}"
  - when: {datasets: [cifar10], noises: [0.6y, 0.7y, 0.8y, 0.9y], methods: [joint_opt]}
    settings: {prior_weight: 1.2, entropy_weight: 0.8}
    <<: *by_name
  - {when: {datasets: [cifar10], methods: [dividemix*]}, settings: {unlabelled_weight: 25}, <<: *by_name}
  - when: {datasets: [cifar10], noises: [clean, 0.2y, randmat-0.2, pair-*, classmap-*], methods: [dividemix*]}
    settings: {unlabelled_weight: 0}
    <<: *by_name
  - {when: {datasets: [cifar100], methods: [dividemix*]}, settings: {unlabelled_weight: 150}, <<: *by_name}
  - when: {datasets: [cifar100], noises: [clean, 0.2y, "*-0.2"], methods: [dividemix*]}
    settings: {unlabelled_weight: 25}
    <<: *by_name
  - {when: {methods: [dividemix*]}, settings: {clean_threshold: 0.5, loss_epochs: 1}, <<: *by_name}
  - {when: {noises: [0.9y], methods: [dividemix*]}, settings: {clean_threshold: 0.6, loss_epochs: 5}, <<: *by_name}
  - {when: {datasets: [cifar100], methods: [sop, sop_plus]}, settings: {u_lr: 1, v_lr: 10}, <<: *by_name}
  - when: {datasets: [cifar100], noises: [classmap-0.4], methods: [sop, sop_plus]}
    settings: {u_lr: 0.1, v_lr: 100}
    <<: *by_name
  - {when: {methods: [promix]}, settings: {small_loss_share: 0.5}, <<: *by_name}
  - {when: {noises: [clean, 0.2y], methods: [promix]}, settings: {small_loss_share: 0.7}, <<: *by_name}
  - {when: {methods: [disc]}, settings: {threshold_momentum: 0.99, hard_weight: 1}, <<: *by_name}
  - {when: {kinds: *flips, methods: [disc]}, settings: {threshold_momentum: 0.95}, <<: *by_name}
  - {when: {noises: [0.6y, 0.8y, "*-0.6", "*-0.8"], methods: [disc]}, settings: *heavy, <<: *by_name}

  # 0.1.0
  - when: {recipes: [cycle]}
    recipe: {initialization: null}
    reason: the preset's ResNets did not start at PyTorch's default weights, as those of Cheng et al. do
  - when: {methods: [dyr]}
    settings: {warmup: 0.25}
    reason: &bootstrapping the preset's warmup did not end five epochs after the first drop of the learning rate
  - when: {methods: [m_dyr]}
    settings: {warmup: 0.35}
    reason: *bootstrapping
  - when: {methods: [jocor]}
    settings: {agreement_weight: 0.1}
    reason: the preset's agreement_weight was the default of the authors' script, and not their best
  - when: *webvision_filter
    settings: {label_threshold: 0.04}
    reason: the preset's label_threshold on WebVision was above every value that Cui et al. tried
