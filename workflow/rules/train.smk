rule runs:
    input:
        lambda _: pipeline.stage("runs"),


rule train:
    input:
        pipeline.inputs,
    output:
        "runs/{dataset}/{noise}/{method}/seed{seed}-{key}/{marker}",
    log:
        "logs/rules/runs/{dataset}/{noise}/{method}/seed{seed}-{key}.{marker}.log",
    wildcard_constraints:
        **pipeline.constraints,
    conda:
        pipeline.no_environment
    params:
        title=pipeline.title,
        arguments=pipeline.arguments,
    threads: pipeline.cpus
    resources:
        slots=pipeline.slots,
        mem_mb=pipeline.resource("mem_mb"),
        runtime=pipeline.resource("minutes"),
    message:
        "train {params.title}"
    shell:
        pipeline.noisylab("job --quiet {params.arguments:q}")


# On a cluster it also asks for all that `train` asks for its largest run.
rule train_bundle:
    input:
        pipeline.bundle_inputs,
    output:
        touch("state/bundles/{bundle}.done"),
    log:
        "logs/rules/bundles/{bundle}.log",
    conda:
        pipeline.no_environment
    params:
        arguments=pipeline.bundle_arguments,
    resources:
        slots=pipeline.slots,
        runtime=pipeline.bundle_minutes,
    message:
        "train the short runs that state/bundles/{wildcards.bundle}.json lists"
    shell:
        pipeline.noisylab("bundle {params.arguments:q}")
