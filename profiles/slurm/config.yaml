# snakemake --profile profiles/slurm results/table1.csv        (needs the package's `slurm` extra)
executor: slurm
default-resources:
  # Set these two, or leave them out to get your cluster's defaults.
  # slurm_partition: gpu
  # slurm_account: my_account
  mem_mb: 4000
set-resources:
  train: # Cores, memory and time follow from the recipe.
    gpu: 1 # A run fails if PyTorch cannot use the GPU. On a cluster without GPUs, set 0.
    # gres: "gpu:h100:1" # Where your cluster wants this form. It replaces `gpu`.
jobs: 50
retries: 5 # A job that is cancelled, runs out of time or loses its node resumes from its checkpoint, this many times.
slurm-status-command: squeue # The default, sacct, waits for ever on a cluster without accounting.
