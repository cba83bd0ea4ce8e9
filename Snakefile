# Everything is set in params.yaml. The rules come from the installed package, so they follow its upgrades.
from noisylab.workflow.pipeline import Pipeline

pipeline = Pipeline(workflow, config)


rule all:
    input:
        lambda _: pipeline.stage("all"),


include: pipeline.rules / "results.smk"
include: pipeline.rules / "train.smk"
include: pipeline.rules / "data.smk"


onstart:
    pipeline.start()


onerror:
    pipeline.report_failures()
