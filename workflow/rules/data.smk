rule data:
    input:
        lambda _: pipeline.stage("data"),


# Cluster nodes often have no network, so datasets and weights are fetched where Snakemake itself runs.
rule download:
    localrule: True
    input:
        pipeline.inputs,
    output:
        "{path,data/raw/.+}/done",
    params:
        spec=pipeline.spec,
    shell:
        "exec {pipeline.command} --quiet {params.spec:q}"


use rule train as shards with:
    output:
        "{path,(data/shards|private)/[^/]+/clean-[^/]+}/done",


use rule train as corrupt with:
    output:
        "{path,(data/shards|private)/[^/]+/[^/]+/images[^/]+}/done",


use rule train as labels with:
    output:
        "{path,(data/shards|private)/[^/]+/[^/]+/labels[^/]+}/done",
