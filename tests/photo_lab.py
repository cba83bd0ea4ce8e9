"""A workspace with a folder of drawn photos, a tiny backbone and a photo cache of its own."""

import re
import shutil

from photo_fixtures import draw, fill
from workspaces import Lab

from noisylab.pipeline.photos.planner import PhotoPlanner, pending_photo_specs
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.sharing.privacy import protect_private_data
from noisylab.pipeline.store.specs import load_job

ISSUES, CLEAN, MODEL = "audits/mine/issues.csv", "audits/mine/clean.csv", "classifiers/mine/model.onnx"
CLASSES = {("secret-red", "red"): 20, ("secret-blue", "blue"): 20}
WRONG = "secret-red/misfiled.png"
MINE = {"kind": "folder", "path": "photos", "decisions": "decisions.csv", "backbone": "./backbone"}


def add_photos(lab, backbone_folder):
    """41 photos, of which one is in the wrong class."""
    fill(lab.root / "photos", CLASSES)
    draw("blue", 100).save(lab.root / "photos" / WRONG)
    shutil.copytree(backbone_folder, lab.root / "backbone")
    lab.edit({"datasets": {"mine": MINE}, "targets": [ISSUES, CLEAN, MODEL]})
    lab.env["NOISYLAB_CACHE"] = str(lab.root.parent / "cache")
    return lab


def copy_of(lab, folder):
    """With the photo cache, which lies beside the workspace."""
    shutil.copytree(lab.root.parent, folder, dirs_exist_ok=True)
    copy = Lab(folder / lab.root.name, lab.params, fresh=False)
    copy.env["NOISYLAB_CACHE"] = str(folder / "cache")
    return copy


def embedded(lab):
    """How many photos all jobs together have embedded so far."""
    return sum(map(int, re.findall(r"computed the features of (\d+) photos", lab.logs())))


def pending(lab, *targets):
    """The jobs that the targets need, in order. NOISYLAB_CACHE must be the lab's."""
    planner = PhotoPlanner(WorkspaceState(plan := lab.plan()))
    for target in plan.split_targets(targets or plan.params.targets)[1]:
        planner.schedule(target)
    return list(planner.state.pending.values())


def steps(jobs):
    return [job.kind.removeprefix("photo_") for job in jobs]


def build_photos_here(lab, *targets):
    """Make the targets in this process, as `noisylab plan` and `noisylab job` would. Gives the steps that ran."""
    from noisylab.pipeline.jobs.runner import run_job

    protect_private_data(plan := lab.plan())
    jobs = [
        load_job(lab.root / spec) for spec in pending_photo_specs(WorkspaceState(plan), plan.split_targets(targets)[1])
    ]
    for job in jobs:
        run_job(job, plan.workspace)
    return steps(jobs)
