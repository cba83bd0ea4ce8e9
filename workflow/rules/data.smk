rule data:
    input:
        lambda _: pipeline.stage("data"),


# Cluster nodes often have no network, so datasets and weights are fetched where Snakemake itself runs.
rule download:
    localrule: True
    input:
        pipeline.inputs,
    output:
        "data/raw/{source}/{item}-{key}/done",
    log:
        "logs/rules/download/{source}/{item}-{key}.log",
    wildcard_constraints:
        **pipeline.constraints,
    conda:
        pipeline.no_environment
    params:
        title=pipeline.title,
        arguments=pipeline.arguments,
    message:
        "{params.title}"
    shell:
        pipeline.noisylab("job --quiet {params.arguments:q}")


rule shards:
    input:
        pipeline.inputs,
    output:
        "{area}/{dataset}/clean-{key}/done",
    log:
        "logs/rules/{area}/{dataset}/clean-{key}.log",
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
        "write {params.title}"
    shell:
        pipeline.noisylab("job --quiet {params.arguments:q}")


# Corrupted images, noisy labels and features are shards too, and differ in where they lie.
use rule shards as corrupt with:
    output:
        "{area}/{dataset}/{image_noise}/images{seed}-{key}/done",
    log:
        "logs/rules/{area}/{dataset}/{image_noise}/images{seed}-{key}.log",


use rule shards as labels with:
    output:
        "{area}/{dataset}/{label_noise}/labels{seed}-{key}/done",
    log:
        "logs/rules/{area}/{dataset}/{label_noise}/labels{seed}-{key}.log",


use rule shards as frozen_features with:
    output:
        "{area}/{dataset}/{embedded}/features{seed}-{key}/done",
    log:
        "logs/rules/{area}/{dataset}/{embedded}/features{seed}-{key}.log",
    params:
        title=pipeline.title,
        arguments=pipeline.sized_arguments,
    threads: pipeline.features_cores
