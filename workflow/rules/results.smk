rule table:
    localrule: True
    input:
        pipeline.result_inputs,
    output:
        multiext("results/{name,[^./]+}", ".csv", ".md", ".tex", ".runs.csv"),
    params:
        spec=pipeline.result_spec,
    shell:
        "exec {pipeline.command} --quiet {params.spec:q}"


use rule table as figure with:
    output:
        multiext("results/{name,[^./]+}", ".png", ".pdf"),


use rule table as report with:
    output:
        "results/{name,report}.html",
