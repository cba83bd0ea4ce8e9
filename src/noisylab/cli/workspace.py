"""The commands that work on a workspace: planning, running and inspecting its jobs."""

import sys
from bdb import BdbQuit
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from noisylab.errors import NoisylabError
from noisylab.pipeline.store.workspace import Workspace

if TYPE_CHECKING:
    from noisylab.pipeline.plan.due import WorkspaceState
    from noisylab.pipeline.plan.photo_targets import PhotoTarget

PAUSED = 75
"""The exit status of a job whose slice of time is over: EX_TEMPFAIL, "try again"."""

app = typer.Typer()
Targets = Annotated[list[str] | None, typer.Argument(help="By default, `targets` in params.yaml.")]
Alone = Annotated[bool, typer.Option("--alone", hidden=True, help="No other job shares these cores and this card.")]
NeedGpu = Annotated[bool, typer.Option("--need-gpu", help="With `device: auto`, fail rather than train on the CPU.")]


@contextmanager
def _survey(targets: list[str] | None = None) -> Iterator[tuple["WorkspaceState", list[str], list["PhotoTarget"]]]:
    from noisylab.pipeline.plan.due import WorkspaceState
    from noisylab.pipeline.plan.plan import Plan

    survey = WorkspaceState(plan := Plan(Workspace.open()))
    yield survey, *plan.split_targets(targets or plan.params.targets)
    survey.report()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a ready workspace."""
    from noisylab.pipeline.commands.init import create_workspace

    for warning in create_workspace(folder):
        print(warning, file=sys.stderr)
    print(f"Made a workspace in {folder}. In it, run: snakemake --cores 8 results/table1.csv")


@app.command()
def status(targets: Targets = None) -> None:
    """Show the runs that are done, running, failed and to do, why each is due, and the time left."""
    from noisylab.pipeline.commands.status import describe_targets

    unplanned = False
    with _survey(targets) as (survey, names, photos):
        print(f"Preset {survey.plan.params.preset}")
        for file, lines in describe_targets(survey, names, photos, named=bool(targets)):
            try:
                print(*lines, sep="\n", flush=True)
            except NoisylabError as error:
                print(f"{file} cannot be planned: {error}")
                unplanned = True
    raise typer.Exit(unplanned)


@app.command()
def methods(name: Annotated[str | None, typer.Argument(help="One method. By default, all.")] = None) -> None:
    """List the methods, with their settings and citations."""
    from noisylab.pipeline.commands.list_methods import describe_methods

    print(*describe_methods(Workspace.open(), name), sep="\n")


@app.command(name="plan")
def plan_specs(targets: Targets = None) -> None:
    """Write the specs of the jobs that are due, and print their paths in an order in which they can run."""
    from noisylab.pipeline.photos.planner import due_photo_specs
    from noisylab.pipeline.plan.due import due_specs

    with _survey(targets) as (survey, names, photos):
        for spec in [*due_specs(survey, names), *due_photo_specs(survey, photos)]:
            print(spec)


@app.command()
def run(
    table: Annotated[str, typer.Argument(help="The table that has the run.")],
    method: Annotated[str | None, typer.Option(help="As the table names it.")] = None,
    seed: Annotated[int | None, typer.Option(help="One of the table's seeds.")] = None,
    noise: Annotated[str | None, typer.Option(help="One of the table's noises.")] = None,
    dataset: Annotated[str | None, typer.Option(help="One of the table's datasets.")] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A value of the table's `grid` or `vary`. May be repeated."),
    ] = None,
) -> None:
    """Train one run of a table in the foreground, where breakpoint() works.

    A run that is due is stored as usual. A finished one is trained again apart, and its stored result is left alone.
    """
    from noisylab.pipeline.commands.run import train_in_foreground
    from noisylab.pipeline.commands.select_run import Choice

    train_in_foreground(Workspace.open(), table, Choice(dataset, noise, method, seed, values or []))


@app.command()
def job(
    spec: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A path that `noisylab plan` printed.")],
    max_seconds: Annotated[
        float | None,
        typer.Option(min=0, help=f"Pause after the epoch in which this time runs out, with exit status {PAUSED}."),
    ] = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Write each epoch's line to the log, and show one a minute.")
    ] = False,
    keep_weights: Annotated[bool, typer.Option("--keep-weights", hidden=True)] = False,
    cores: Annotated[int | None, typer.Option(min=1, hidden=True)] = None,
    need_gpu: NeedGpu = False,
    alone: Alone = False,
    scratch: Annotated[bool, typer.Option("--scratch", hidden=True)] = False,
) -> None:
    """Run one planned job in the foreground, or carry on with it."""
    from noisylab.pipeline.jobs.context import Paused
    from noisylab.pipeline.jobs.hardware import usable_cores
    from noisylab.pipeline.jobs.process import prepare_process
    from noisylab.pipeline.jobs.runner import GPU_KINDS, run_in_scratch, run_job
    from noisylab.pipeline.store.specs import PhotoOptions, load_job

    planned, workspace = load_job(spec), Workspace.open()
    if keep_weights and planned.kind == "train":
        planned = replace(planned, options=replace(planned.options, keep_weights=True))
    if alone and planned.kind == "train":
        planned = replace(planned, options=replace(planned.options, jobs_per_gpu=1))
    if cores and planned.kind == "features":
        planned = replace(planned, options=replace(planned.options, cores=cores))
    if is_photo_job := isinstance(planned.options, PhotoOptions):
        threads = cores or (usable_cores() if alone else min(planned.options.threads, usable_cores()))
        planned = replace(planned, options=replace(planned.options, threads=threads, on_node=not cores))
    if need_gpu and planned.kind in GPU_KINDS and planned.options.device == "auto":
        planned = replace(planned, options=replace(planned.options, device="cuda"))
    if (planned.kind == "render" or is_photo_job) and not quiet:  # By hand, no `snakemake` command has done this.
        from noisylab.pipeline.plan.plan import Plan
        from noisylab.pipeline.sharing.privacy import protect_private_data

        protect_private_data(Plan(workspace))
    prepare_process(getattr(planned.options, "threads", 1))
    try:
        if scratch:
            print(f"The result is in {run_in_scratch(planned, workspace)}. No table reads it.")
        else:
            run_job(planned, workspace, max_seconds, verbose=not quiet)
    except BdbQuit:
        raise NoisylabError(f"{planned.title} was stopped in the debugger.") from None
    except Paused as pause:
        print(f"{planned.title}: {pause}. The same command carries on.")
        raise typer.Exit(PAUSED) from None


@app.command(hidden=True)
def bundle(
    spec: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    need_gpu: NeedGpu = False,
    alone: Alone = False,
) -> None:
    """Run the short runs that share a job, one after another."""
    from noisylab.pipeline.jobs.bundle import run_bundle
    from noisylab.pipeline.store.bundles import Bundle
    from noisylab.pipeline.store.specs import DONE_WITH_WEIGHTS

    def train(run: Path, marker: str) -> None:
        job(run, quiet=True, keep_weights=marker == DONE_WITH_WEIGHTS, need_gpu=need_gpu, alone=alone)

    run_bundle(Bundle.load(spec), Workspace.open(), train)


@app.command(hidden=True)
def fetch_locked(output: str, unwanted: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Fetch the files that dvc.lock lists under a folder and that are not here."""
    from noisylab.pipeline.sharing import dvc_outputs

    dvc_outputs.fetch_locked(Workspace.open(), output, unwanted or [])


@app.command()
def table(
    name: str,
    form: Annotated[
        Literal["text", "md", "tex", "csv", "runs.csv"], typer.Option("--format", help="As which of the table's files.")
    ] = "text",
) -> None:
    """Print a table from the runs that are finished so far, with the missing cells marked."""
    from noisylab.pipeline.jobs.rendering.metrics import with_metrics
    from noisylab.results.tables.table_files import render_table

    with _survey([name]) as (survey, *_):
        plan = survey.plan
        for one in plan.tables_of([plan.target_name(name)]):
            copies = {run.path: survey.find(run, weights=False).folder for run in plan.runs([one])}
            rendered = render_table(with_metrics(plan.table(one), plan.workspace), plan.workspace.root, copies)
            print(rendered.text if form == "text" else rendered.files[f"{one}.{form}"], end="", flush=True)


@app.command()
def unused(delete: Annotated[bool, typer.Option("--delete", help="Delete them.")] = False) -> None:
    """List the runs, shards, audits and classifiers that nothing in params.yaml needs, in any preset."""
    from noisylab.pipeline.commands import unused
    from noisylab.pipeline.store.dvc_lock import note_deleted

    workspace = Workspace.open()
    paths = unused.find_unused(workspace)
    megabytes = sum(unused.size_of(workspace, path) for path in paths) / 1e6
    if delete:
        note_deleted(workspace, *paths)
    for path in paths:
        print(path if not delete else f"deleted {path}" if unused.delete(workspace, path) else f"in use: {path}")
    hint = " Add --delete to delete them." if paths and not delete else ""
    print(f"{len(paths)} unused, {megabytes:,.1f} MB.{hint}")


@app.command()
def neutral(
    units: Annotated[list[str] | None, typer.Argument(help="Units of code. Without any, they are listed.")] = None,
    earlier: Annotated[
        str | None, typer.Option("--as", help="The fingerprint to count as. By default, the latest.")
    ] = None,
) -> None:
    """Declare that an edit to code changes no result, so that the runs made before it are kept."""
    from noisylab.pipeline.commands.neutral import declare_neutral, edited_units
    from noisylab.pipeline.keys.units import short_id
    from noisylab.pipeline.plan.plan import Plan

    plan = Plan(Workspace.open())
    for unit in units or []:
        print(f"{unit} now counts as {declare_neutral(plan, unit, earlier)}. Commit code.lock.")
    if not units:
        edited = edited_units(plan)
        lines = [f"{short_id(unit)} has runs made with {', '.join(others)}" for unit, others in edited.items()]
        print("\n".join(lines) or "All finished runs were made with the present code.")
