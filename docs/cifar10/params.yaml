# Makes the tables in this folder. Put it in a new workspace, and run `snakemake --cores 8`.
preset: features
targets: [cifar10n, leaderboard]
tables:
  cifar10n:
    datasets: [cifar10]
    noises: [clean, classmap-0.4, pair-0.45, human-aggregate, human-worst]
    methods: [ce, ccr, robust]
    seeds: [0, 1, 2]
    baseline: ce
    show: [last]
  leaderboard:
    datasets: [cifar10]
    noises: [clean, 0.4y, pair-0.45, classmap-0.4, instance-0.4, human-aggregate, human-worst]
    seeds: [0]
    baseline: robust
