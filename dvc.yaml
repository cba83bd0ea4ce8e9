# Snakemake alone decides what must run, so every stage always runs, and keeps what it already has.
# With SNAKEMAKE_PROFILE=profiles/slurm in the environment, the jobs go to the cluster.
# `cores` in params.yaml limits local jobs. `--cores all` has no bearing on what a job asks of a cluster.
stages:
  data:
    cmd: snakemake data --cores all
    always_changed: true
    outs:
      - data/shards: {persist: true}
  train:
    cmd: snakemake runs --cores all
    always_changed: true
    deps: [data/shards]
    outs:
      - runs: {persist: true}
  results:
    cmd: snakemake all --cores all
    always_changed: true
    deps: [runs]
    outs:
      - results: {persist: true, cache: false}
metrics:
  - results/metrics
plots:
  - results/curves: {template: workflow/curves.json, x: epoch, y: accuracy, title: Test accuracy (%)}
params:
  - params.yaml
