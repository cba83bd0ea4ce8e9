# Makes the tables in this folder. Put it in a new workspace, and run `snakemake --cores 8`.
preset: medium
targets: [pair, dual, symmetric, clean, ours_epochs, usual_epochs]
recipes:
  usual: {base: dual, network: resnet18, batch_size: 128, lr: 0.1, weight_decay: 5.0e-4, schedule: cosine}
methods:
  no_penalty: {base: confidence_lm, penalty: false}
  heavy_penalty: {base: confidence_lm, penalty_weight: 3}
tables:
  pair:
    datasets: [cifar10]
    noises: [pair-0.45]
    methods: [ce, t_for, ccr, robust]
    seeds: [0, 1, 2]
    one_seed: [ce, robust]
    baseline: t_for
    show: [selected, best, last, matrix_error]
  dual:
    datasets: [cifar100]
    noises: [0.4y+0.3x]
    methods: [ce, ce_ensemble, confidence_l, confidence_lm, no_penalty, heavy_penalty]
    recipe: dual
    members: 3
    show: [best, last, flipped_kept, corrupted_kept]
  symmetric: {datasets: [cifar10], noises: [0.6y], methods: [ce, ccr], show: [selected, best, last, matrix_error]}
  clean: {datasets: [cifar10, cifar100], noises: [clean], methods: [ce]}
  # For benchmarks/time_to_accuracy.py.
  ours_epochs: &ladder {datasets: [cifar10], noises: [clean], methods: [ce], recipe: dual, show: [last], figure: false,
                        vary: {epochs: [16, 20, 24]}}
  usual_epochs: {<<: *ladder, recipe: usual, vary: {epochs: [8, 12, 16]}}
