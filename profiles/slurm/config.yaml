# snakemake --profile profiles/slurm results/table1.csv        (needs the package's `slurm` extra)
executor: slurm
default-resources:
  # Set these two, or leave them out to get your cluster's defaults.
  # slurm_partition: gpu
  # slurm_account: my_account
  mem_mb: 4000
set-resources:
  train:
    gpu: 1 # Memory and time follow from the recipe.
jobs: 50
retries: 5 # A job that is cancelled or runs out of time resumes from its checkpoint, this many times.
slurm-status-command: squeue # The default, sacct, waits for ever on a cluster without accounting.
