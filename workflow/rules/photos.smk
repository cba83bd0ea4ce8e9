localrules:
    photo_setup,
    photo_audit_files,
    photo_clean_files,
    photo_classifier_files,


# The audit, the cleaned list and the classifier of each `kind: folder` dataset. Each is stored under its key first.
rule photo_audit:
    input:
        pipeline.inputs,
    output:
        "{area}/{dataset}/photos/{step}-{key}/done",
    log:
        "logs/rules/{area}/{dataset}/photos/{step}-{key}.log",
    wildcard_constraints:
        **pipeline.step_constraints("audit"),
    conda:
        pipeline.no_environment
    params:
        title=pipeline.title,
        arguments=pipeline.sized_arguments,
    threads: pipeline.photo_cores
    resources:
        slots=pipeline.slots,
        photo_cache=pipeline.cache_turn,
        mem_mb=pipeline.resource("mem_mb"),
        runtime=pipeline.resource("minutes"),
    message:
        "{params.title}"
    shell:
        pipeline.noisylab("job --quiet {params.arguments:q}")


use rule photo_audit as photo_chunk with:
    wildcard_constraints:
        **pipeline.step_constraints("chunk"),


use rule photo_audit as photo_clean with:
    wildcard_constraints:
        **pipeline.step_constraints("clean"),


use rule photo_audit as photo_classifier with:
    wildcard_constraints:
        **pipeline.step_constraints("classifier"),


# It fetches the backbone, and cluster nodes often have no network.
rule photo_setup:
    output:
        "{area}/{dataset}/photos/{step}-{key}/done",
    log:
        "logs/rules/{area}/{dataset}/photos/{step}-{key}.log",
    wildcard_constraints:
        **pipeline.step_constraints("setup"),
    conda:
        pipeline.no_environment
    params:
        title=pipeline.title,
        arguments=pipeline.sized_arguments,
    message:
        "{params.title}"
    shell:
        pipeline.noisylab("job --quiet {params.arguments:q}")


# Snakemake deletes a job's outputs before it starts, unless they are marked `update`. They may hold a user's edits.
rule photo_audit_files:
    input:
        pipeline.photo_inputs("audit"),
    output:
        [update(file) for file in pipeline.photo_files("audit")],
    log:
        "logs/rules/audits/{dataset}/audit.log",
    wildcard_constraints:
        dataset=pipeline.photo_names,
    conda:
        pipeline.no_environment
    params:
        arguments=pipeline.photo_arguments("audit"),
    message:
        "write {output[0]}"
    shell:
        pipeline.noisylab("job {params.arguments:q}")


use rule photo_audit_files as photo_clean_files with:
    input:
        pipeline.photo_inputs("clean"),
    output:
        [update(file) for file in pipeline.photo_files("clean")],
    log:
        "logs/rules/audits/{dataset}/clean.log",
    params:
        arguments=pipeline.photo_arguments("clean"),


use rule photo_audit_files as photo_classifier_files with:
    input:
        pipeline.photo_inputs("classifier"),
    output:
        [update(file) for file in pipeline.photo_files("classifier")],
    log:
        "logs/rules/classifiers/{dataset}/classifier.log",
    params:
        arguments=pipeline.photo_arguments("classifier"),
