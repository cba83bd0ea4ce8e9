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
    from noisylab.pipeline.plan.pending import WorkspaceState
    from noisylab.pipeline.plan.photo_targets import PhotoTarget

PAUSED = 75
"""The exit status of a job whose slice of time is over: EX_TEMPFAIL, "try again"."""

app = typer.Typer()
Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TARGETS",
        help="Names of tables, or result files such as results/table1.csv. By default, `targets` in params.yaml.",
    ),
]
Alone = Annotated[bool, typer.Option("--alone", hidden=True, help="No other job shares these cores and this GPU.")]
NeedGpu = Annotated[bool, typer.Option("--need-gpu", help="With `device: auto`, fail rather than train on the CPU.")]


@contextmanager
def _opened(targets: list[str] | None = None) -> Iterator[tuple["WorkspaceState", list[str], list["PhotoTarget"]]]:
    from noisylab.pipeline.plan.pending import WorkspaceState
    from noisylab.pipeline.plan.plan import Plan

    state = WorkspaceState(plan := Plan(Workspace.open()))
    yield state, *plan.split_targets(targets or plan.params.targets)
    state.report()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the new workspace.")]) -> None:
    """Create a workspace, a folder for comparing training methods."""
    from noisylab.pipeline.commands.init import create_workspace

    for warning in create_workspace(folder):
        print(warning, file=sys.stderr)
    print(f"Made a workspace in {folder}. In it, run: snakemake --cores 8 results/table1.csv")


@app.command()
def status(targets: Targets = None) -> None:
    """Show which runs are done, running, failed or still to do.

    It also says why each run is missing or out of date, and estimates the time left.
    """
    from noisylab.pipeline.commands.status import describe_targets

    unplanned = False
    with _opened(targets) as (state, names, photos):
        print(f"Preset {state.plan.params.preset}")
        for file, lines in describe_targets(state, names, photos, named=bool(targets)):
            try:
                print(*lines, sep="\n", flush=True)
            except NoisylabError as error:
                print(f"{file} cannot be planned: {error}")
                unplanned = True
    raise typer.Exit(unplanned)


@app.command()
def methods(
    name: Annotated[
        str | None, typer.Argument(metavar="METHOD", help="Show only this method. By default, all are shown.")
    ] = None,
) -> None:
    """List the methods, with their settings and citations."""
    from noisylab.pipeline.commands.list_methods import describe_methods

    print(*describe_methods(Workspace.open(), name), sep="\n")


@app.command(name="plan")
def plan_specs(targets: Targets = None) -> None:
    """List the jobs that still have to run.

    Each job is described by a spec file. The command writes these files and prints their paths, in an order in which
    you can give them to `noisylab job`.
    """
    from noisylab.pipeline.photos.planner import pending_photo_specs
    from noisylab.pipeline.photos.prerequisites import require_prerequisites
    from noisylab.pipeline.plan.pending import pending_specs

    with _opened(targets) as (state, names, photos):
        require_prerequisites(state.plan, names, photos)
        for spec in [*pending_specs(state, names), *pending_photo_specs(state, photos)]:
            print(spec)


@app.command()
def run(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The name of the table that the run belongs to.")],
    method: Annotated[str | None, typer.Option(metavar="NAME", help="One of the table's methods.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="One of the table's seeds.")] = None,
    noise: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the table's noise settings, such as 0.2y.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="One of the table's datasets.")] = None,
    values: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Choose among the values under the table's `grid` or `vary`. May be repeated.",
        ),
    ] = None,
) -> None:
    """Train one run in the foreground, where breakpoint() works.

    A run that is missing or out of date is stored as usual. A finished run is trained again in a scratch folder, and
    its stored result does not change.
    """
    from noisylab.pipeline.commands.run import train_in_foreground
    from noisylab.pipeline.commands.select_run import Choice

    train_in_foreground(Workspace.open(), table, Choice(dataset, noise, method, seed, values or []))


@app.command()
def job(
    spec: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, metavar="SPEC", help="A spec file, as `noisylab plan` prints."),
    ],
    max_seconds: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="SECONDS",
            help=f"After this many seconds, finish the epoch and pause with exit status {PAUSED}.",
        ),
    ] = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Print progress only once a minute. The log still has every epoch.")
    ] = False,
    keep_weights: Annotated[bool, typer.Option("--keep-weights", hidden=True)] = False,
    cores: Annotated[int | None, typer.Option(min=1, hidden=True)] = None,
    need_gpu: NeedGpu = False,
    alone: Alone = False,
    scratch: Annotated[bool, typer.Option("--scratch", hidden=True)] = False,
) -> None:
    """Run or resume one planned job in the foreground."""
    from noisylab.pipeline.jobs.context import Paused
    from noisylab.pipeline.jobs.hardware import usable_cores
    from noisylab.pipeline.jobs.process import prepare_process
    from noisylab.pipeline.jobs.runner import GPU_KINDS, run_in_scratch, run_job
    from noisylab.pipeline.store.specs import PhotoJobOptions, load_job

    planned, workspace = load_job(spec), Workspace.open()
    if keep_weights and planned.kind == "train":
        planned = replace(planned, options=replace(planned.options, keep_weights=True))
    if alone and planned.kind == "train":
        planned = replace(planned, options=replace(planned.options, jobs_per_gpu=1))
    if cores and planned.kind == "features":
        planned = replace(planned, options=replace(planned.options, cores=cores))
    if is_photo_job := isinstance(planned.options, PhotoJobOptions):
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
    spec: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The file that lists the runs.")],
    need_gpu: NeedGpu = False,
    alone: Alone = False,
) -> None:
    """Run the short runs that share a job, one after another."""
    from noisylab.pipeline.jobs.bundle import run_bundle
    from noisylab.pipeline.store.specs import DONE_WITH_WEIGHTS, Bundle

    def train(run: Path, marker: str) -> None:
        job(run, quiet=True, keep_weights=marker == DONE_WITH_WEIGHTS, need_gpu=need_gpu, alone=alone)

    run_bundle(Bundle.load(spec), Workspace.open(), train)


@app.command(hidden=True)
def fetch_locked(
    output: Annotated[str, typer.Argument(help="A folder that dvc.yaml names as an output.")],
    unwanted: Annotated[list[str] | None, typer.Argument(help="Paths that need not be fetched.")] = None,
) -> None:
    """Fetch the files that dvc.lock lists under a folder and that are not here."""
    from noisylab.pipeline.sharing import dvc_outputs

    dvc_outputs.fetch_locked(Workspace.open(), output, unwanted or [])


@app.command()
def table(
    name: Annotated[str, typer.Argument(metavar="TABLE", help="The name of a table, such as table1.")],
    form: Annotated[
        Literal["text", "md", "tex", "csv", "runs.csv"],
        typer.Option("--format", help="Plain text, Markdown, LaTeX, CSV, or CSV with a row for each run."),
    ] = "text",
) -> None:
    """Print a table from the runs that have finished so far.

    Cells whose runs are missing are marked. Nothing is trained.
    """
    from noisylab.pipeline.jobs.rendering.render import with_metrics
    from noisylab.pipeline.photos.prerequisites import require_prerequisites
    from noisylab.results.tables.table_files import render_table

    with _opened([name]) as (state, *_):
        require_prerequisites(plan := state.plan, [plan.target_name(name)])
        for one in plan.tables_of([plan.target_name(name)]):
            copies = {run.path: state.find(run, weights=False).folder for run in plan.runs([one])}
            rendered = render_table(with_metrics(plan.table(one), plan.workspace), plan.workspace.root, copies)
            print(rendered.text if form == "text" else rendered.files[f"{one}.{form}"], end="", flush=True)


@app.command()
def unused(delete: Annotated[bool, typer.Option("--delete", help="Delete the listed results.")] = False) -> None:
    """List stored results that params.yaml no longer needs.

    These are the runs, shards, audits and classifiers that no table or dataset uses under any preset.
    """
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
    units: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODULES", help="The edited modules. Without any, the command lists the modules that you can name."
        ),
    ] = None,
    earlier: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="FINGERPRINT",
            help="The earlier version whose runs to keep. You must name it if several versions have runs.",
        ),
    ] = None,
) -> None:
    """Declare that an edit to the code changes no result.

    The runs that were trained before the edit then stay up to date. The declaration is stored in code.lock.
    """
    from noisylab.pipeline.commands.neutral import declare_neutral, edited_units
    from noisylab.pipeline.keys.units import short_id
    from noisylab.pipeline.plan.plan import Plan

    plan = Plan(Workspace.open())
    for unit in units or []:
        print(f"The edited {unit} now counts as version {declare_neutral(plan, unit, earlier)}. Commit code.lock.")
    if not units:
        edited = edited_units(plan)
        for unit, versions in edited.items():
            print(f"{short_id(unit)} has runs that were made with these versions:", *versions, sep="\n")
        if not edited:
            print("All finished runs were made with the present code.")
