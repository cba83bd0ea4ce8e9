rule runs:
    input:
        lambda _: pipeline.stage("runs"),


rule train:
    input:
        pipeline.inputs,
    output:
        "{path,runs/.+}/{marker,done|done-with-weights}",
    params:
        spec=pipeline.spec,
    threads: pipeline.cpus
    resources:
        slots=pipeline.slots,
        mem_mb=pipeline.resource("mem_mb"),
        runtime=pipeline.resource("minutes"),
    shell:
        "exec {pipeline.command} --quiet {params.spec:q}"
