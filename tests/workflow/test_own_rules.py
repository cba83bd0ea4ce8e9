"""The pipeline as an ordinary Snakemake workflow."""

import re

import pytest
from workspaces import Lab, rewrite

from noisylab.pipeline.commands.init import create_workspace

RULE = """
rule {name}:
    input: "results/t.csv"
    output: "results/{output}"
    shell: "cat {{input}} > {{output}}"
"""


def add_rule(lab, output="myplot.png", name="myplot"):
    with (lab.root / "Snakefile").open("a") as snakefile:
        snakefile.write(RULE.format(name=name, output=output))
    lab.plan()  # Compiling the plan here spares the first command the import of torch.
    return lab.root / "results" / output


@pytest.mark.slow
def test_a_users_rule_writes_under_results(lab):
    outputs = ["myplot.png", "t.png", "plots/mine.csv", "leaderboard.csv"]
    plots = [add_rule(lab, output, f"plot{number}") for number, output in enumerate(outputs)]
    assert lab.snakemake(*(f"results/{output}" for output in outputs)).count("localrule plot") == 4
    assert [plot.read_bytes() for plot in plots] == [lab.table()] * 4


@pytest.mark.slow
def test_a_users_rule_follows_its_own_code_and_the_table(lab):
    plot = add_rule(lab)
    lab.snakemake("results/myplot.png")
    assert "Nothing to be done" in lab.snakemake("results/myplot.png")
    rewrite(lab.root / "Snakefile", "cat ", "wc -l < ")
    lab.snakemake("results/myplot.png")
    assert plot.read_text().strip() == "3"
    lab.edit({"tables": {"t": {"methods": ["ce"]}}})
    lab.plan()
    lab.snakemake("results/myplot.png")
    assert plot.read_text().strip() == "2" and lab.newly_trained() == []

    lab.params["tables"] = {"renamed": lab.params["tables"]["t"]}
    lab.edit({"targets": ["renamed"]})
    lab.plan()
    assert "there is no table or figure 't'" in lab.snakemake("results/myplot.png", ok=False)


def test_an_old_profile_that_hides_edits_is_named(lab):
    add_rule(lab)
    with (lab.root / "profiles" / "default" / "config.yaml").open("a") as profile:
        profile.write("rerun-triggers: [mtime]\ndrop-metadata: true\n")
    assert "Delete those two lines" in lab.snakemake("results/myplot.png")


@pytest.mark.slow
def test_one_command_retrains_a_named_run_or_all(lab, built):
    run = lab.one("runs/*/*/gce/*").relative_to(lab.root)
    lab.plan()
    assert re.search(r"train +1\n", lab.snakemake("-n", "--forcerun", run))
    lab.snakemake("--forcerun", f"{run}/")
    assert lab.newly_trained() == ["gce/seed0"]
    lab.snakemake("results/t.csv", "--forcerun", "train")
    assert lab.newly_trained() == ["ce/seed0", "gce/seed0"]
    assert lab.table() == built.table()
    assert "Nothing to be done" in lab.snakemake()
    assert "use `--forcerun train`" in lab.snakemake("results/t.csv", "--forceall")
    assert lab.newly_trained() == []


@pytest.mark.slow
def test_a_retraining_that_fails_keeps_the_run_and_stays_pending(lab, built):
    lab.edit({"device": "cuda"})
    lab.plan()
    lab.snakemake("--forcerun", lab.one("runs/*/*/ce/*"), ok=False)
    assert "finds no GPU" in lab.one("logs/rules/runs/*/*/ce/*.log").read_text()
    assert lab.run("noisylab", "table", "t", "--format", "csv").encode() == built.table()
    lab.edit({"device": "cpu"})
    assert lab.build() == ["ce/seed0"]


@pytest.mark.parametrize("ignored", [False, True])
def test_init_joins_the_repository_around_it_unless_that_ignores_it(tmp_path, ignored):
    outer = Lab(tmp_path, fresh=False)
    outer.run("git", "init", "--quiet")
    (tmp_path / ".gitignore").write_text("/work/\n" if ignored else "")
    assert create_workspace(tmp_path / "work" / "lab") == []
    (tmp_path / "work" / "lab" / "dvc_plots").mkdir()
    (tmp_path / "work" / "lab" / "dvc_plots" / "index.html").touch()
    outer.commit()
    tracked = outer.run("git", "ls-files")
    assert (tmp_path / "work" / "lab" / ".git").exists() == ignored
    assert ("work/lab/.dvc/config" in tracked) == ("work/lab/params.yaml" in tracked) == (not ignored)
    assert "dvc_plots" not in tracked
