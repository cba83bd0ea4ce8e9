# Makes the tables in this folder. Put it in a new workspace, and run `snakemake --cores 8`.
preset: medium
targets: [clean, pair, dual, threshold, memorising, symmetric, ours_epochs, usual_epochs]
recipes:
  # Without augmentation, the network memorises wrong labels.
  unaugmented: {base: dual, augment: none, epochs: 20, lr: 0.1, weight_decay: 5.0e-4, schedule: step}
  usual: {base: dual, network: resnet18, batch_size: 128, lr: 0.1, weight_decay: 5.0e-4, schedule: cosine}
methods:
  no_penalty: {base: confidence_lm, penalty: false}
  heavy_penalty: {base: confidence_lm, penalty_weight: 3}
  ccr_published_optimizer: {base: ccr, matrix_optimizer: auto, matrix_lr: 0.01}
tables:
  clean: {datasets: [cifar10, cifar100], noises: [clean], methods: [ce]}
  pair:
    datasets: [cifar10]
    noises: [pair-0.45]
    methods: [ce, t_for, ccr, robust]
    seeds: [0, 1, 2]
    one_seed: [ce, robust]
    baseline: t_for
    show: &with_matrix [selected, best, last, matrix_error]
  symmetric: {datasets: [cifar10], noises: [0.6y], methods: [ce, ccr, ccr_published_optimizer, t_for], show: *with_matrix}
  dual: &dual
    datasets: [cifar100]
    noises: [0.4y+0.3x]
    methods: [ce, ce_ensemble, confidence_l, confidence_lm, no_penalty, heavy_penalty]
    recipe: dual
    members: 3
    show: [best, last, flipped_kept, corrupted_kept]
  threshold: {<<: *dual, methods: [confidence_l], vary: {label_threshold: [0.01]}, figure: false}
  memorising: {<<: *dual, recipe: unaugmented}
  # For benchmarks/time_to_accuracy.py.
  ours_epochs: &ladder
    {datasets: [cifar10], noises: [clean], methods: [ce], recipe: dual, show: [last], figure: false,
     vary: {epochs: [20, 25]}}
  usual_epochs: {<<: *ladder, recipe: usual, vary: {epochs: [8, 12]}}
