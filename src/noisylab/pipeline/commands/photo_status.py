"""What `noisylab status` says about a photo target."""

from collections.abc import Iterator
from contextlib import suppress

from noisylab.errors import NoisylabError
from noisylab.pipeline.photos.planner import PhotoPlanner
from noisylab.pipeline.photos.prerequisites import require_prerequisites
from noisylab.pipeline.photos.target_files import differing_files
from noisylab.pipeline.plan.photo_targets import PhotoTarget
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.specs import Job, PhotoJob
from noisylab.pipeline.store.workspace import Workspace
from noisylab.shards.manifest import Manifest

MOST_LINES = 12


def why_pending(workspace: Workspace, job: PhotoJob) -> str:
    """What sets the job apart from the most similar stored result of the same step."""
    folder, differences = workspace.root / job.path, []
    for other in sorted(folder.parent.glob(f"{folder.name.rpartition('-')[0]}-*")):
        with suppress(NoisylabError, KeyError):
            earlier = Manifest(other).facts["settings"]
            differences.append([name for name, value in job.settings.items() if earlier.get(name) != value])
    changed = min(differences, key=len, default=[])
    words = [name.replace("_", " ") for name in changed if name != "audit" or len(changed) == 1]
    return f"the {' and the '.join(words)} changed" if words else "never run"


def _line(workspace: Workspace, job: Job, reason: str) -> str:
    if artefacts.is_running(workspace, job):
        return f"  running  {job.title}"
    if (failure := artefacts.failure(workspace, job.path)) is not None:
        return f"  failed   {job.title}: {failure} (see logs/{job.path}.log)"
    return f"  to do    {job.title}{reason and f': {reason}'}"


def describe_photos(planner: PhotoPlanner, target: PhotoTarget) -> Iterator[str]:
    workspace, pending = planner.state.workspace, planner.state.pending
    require_prerequisites(planner.state.plan, [], [target])
    if not planner.schedule(target):
        yield f"{target.file} (up to date)"
        return
    yield f"{target.file} ({'stale' if (workspace.root / target.file).exists() else 'not built'})"
    result = planner.result(target)
    if result.path in pending:
        before = [pending[path] for path in result.inputs.values() if path in pending]
        yield from (_line(workspace, job, "") for job in before[:MOST_LINES])
        if before[MOST_LINES:]:
            yield f"  and {len(before) - MOST_LINES} more chunks"
        yield _line(workspace, result, why_pending(workspace, result))
    else:
        files = differing_files(workspace, target, result)
        reason = f"{files[0]} is missing or has changed" if files else "the audit's files are out of date"
        yield _line(workspace, planner.stale[target], reason)
