# This profile overrides any other, key by key, so cores, retries and resources stay out of it.
# Keys decide what is due, and each job takes its own lock and publishes by rename. Snakemake's own records and locks
# would only go stale in a clone, or demand a manual step after a crash.
rerun-triggers: [mtime]
drop-metadata: true
nolock: true
ignore-incomplete: true
# Specs are written while the DAG is built, so a listing of their folder from earlier on would lack some.
max-inventory-time: 0
scheduler: greedy
keep-going: true
latency-wait: 60
quiet: [rules, host, reason]
