# A derived rule does not inherit `localrule`, so all are listed.
localrules:
    table,
    table_with_figure,
    figure,
    report,


# Only planned names match, so that a user's own rules can write under results/ too.
rule table:
    input:
        pipeline.result_inputs,
    output:
        multiext("results/{name}", ".csv", ".md", ".tex", ".runs.csv"),
        "results/metrics/{name}.json",
        "results/curves/{name}.csv",
    log:
        "logs/rules/results/{name}.log",
    wildcard_constraints:
        name=pipeline.names("table"),
    conda:
        pipeline.no_environment
    params:
        title=pipeline.result_title,
        arguments=pipeline.result_arguments,
    message:
        "write {params.title}"
    shell:
        pipeline.noisylab("job {params.arguments:q}")


use rule table as table_with_figure with:
    output:
        multiext("results/{name}", ".csv", ".md", ".tex", ".runs.csv", ".png", ".pdf"),
        "results/metrics/{name}.json",
        "results/curves/{name}.csv",
    wildcard_constraints:
        name=pipeline.names("table", with_figure=True),


use rule table as figure with:
    output:
        multiext("results/{name}", ".png", ".pdf"),
    wildcard_constraints:
        name=pipeline.names("figure"),


use rule table as report with:
    output:
        "results/{name}.html",
    wildcard_constraints:
        name=pipeline.names("report"),


# Included here, so that the Snakefiles of existing workspaces need no new line.
include: "photos.smk"
