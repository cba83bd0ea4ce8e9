"""From params.yaml to stored results: the plan, its keys, the store, the jobs and the commands of a workspace."""
