"""`noisylab run`: one run of a table, trained with the terminal attached."""

import os
import subprocess
import sys
from typing import NoReturn

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import update_workspace
from noisylab.pipeline.commands.select_run import Choice, pick
from noisylab.pipeline.jobs.process import foreground_command
from noisylab.pipeline.photos.prerequisites import require_prerequisites
from noisylab.pipeline.plan.pending import WorkspaceState, say
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.sharing.privacy import protect_private_data
from noisylab.pipeline.store.locks import Lock
from noisylab.pipeline.store.workspace import Workspace


def train_in_foreground(workspace: Workspace, table: str, choice: Choice) -> NoReturn:
    """Each job gets a fresh process, as under Snakemake: planning may have loaded torch before any GPU was claimed."""
    plan = Plan(workspace)
    require_prerequisites(plan, [plan.target_name(table)])
    run = pick(plan, table, choice)
    update_workspace(workspace)
    protect_private_data(plan)
    state = WorkspaceState(plan, restore=True)
    finished = state.is_finished(run)
    if run.options.absent:
        raise NoisylabError(f"{run.title} cannot be made on this machine: {run.options.absent}")
    state.schedule(plan.inputs(run))
    for name, entries in plan.pending_locks().items():
        Lock(workspace.root / name).update(entries)
    state.freeze([run])
    state.report()
    if finished:
        say(f"{run.title} is finished, so it trains again in a scratch folder. {run.path} stays as it is.")
    else:
        say(f"{run.title} has no up-to-date result, so it will be trained and stored as {run.path}.")
    for needed in state.pending.values():
        if subprocess.run(foreground_command(needed.path)).returncode:
            raise NoisylabError(f"the run's input, {needed.title}, failed. See {workspace.log(needed.path)}.")
    sys.stdout.flush()
    command = foreground_command(run.path, scratch=finished)
    os.execv(command[0], command)
