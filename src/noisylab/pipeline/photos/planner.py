"""From a photo target to its jobs.

A step's result is stored under its key, like shards, and a last short job copies it to the target's fixed names.

    setup -> chunks -> audit -> files in audits/NAME -> clean -> audits/NAME/clean.csv
             chunks -> classifier -> files in classifiers/NAME
"""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

from noisylab.audit.inputs import BACKBONE
from noisylab.datasets.source import Content
from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.units import make_key
from noisylab.pipeline.photos.chunks import ScanRecord, split_into_chunks
from noisylab.pipeline.photos.code import code_digests
from noisylab.pipeline.photos.content import PARTS, PhotoFolder, is_local_backbone
from noisylab.pipeline.photos.target_files import differing_files
from noisylab.pipeline.plan.graph import MAX_CORES
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.plan.photo_targets import PhotoTarget, folder_datasets
from noisylab.pipeline.plan.resources import photo_resources
from noisylab.pipeline.store.specs import PHOTO_KIND, Job, PhotoJob, PhotoJobOptions
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS
from noisylab.utils.files import default_cache

_TITLES = {"audit": "audit {}", "clean": "clean {}", "classifier": "train a classifier on {}"}


class PhotoPlanner:
    """Adds the jobs that must run to `state.pending`, each after its inputs."""

    def __init__(self, state: WorkspaceState) -> None:
        self.state, self._plan, self._workspace = state, state.plan, state.workspace
        self._datasets, self._cache = folder_datasets(state.plan.params), default_cache().absolute()
        self._folders: dict[str, PhotoFolder] = {}
        self._results: dict[PhotoTarget, PhotoJob] = {}
        self._chunk_of: dict[str, dict[str, Job]] = defaultdict(dict)
        """For each way of scanning, the planned chunk of each photo's digest. Targets share them."""
        self.stale: dict[PhotoTarget, PhotoJob] = {}
        """The targets that are out of date, with the job that writes their files."""

    @cached_property
    def _code(self) -> dict[str, str]:
        return code_digests(self._workspace)

    def _folder(self, name: str) -> PhotoFolder:
        if name not in self._folders:
            given = self._datasets[name]
            how = given.paths(), given.reading(), given.backbone, self._cache
            self._folders[name] = PhotoFolder(self._workspace, name, *how)
        return self._folders[name]

    def _content(self, name: str, part: str) -> tuple[str, str | None]:
        """A part's digest, and why its files cannot be read if data.lock had to give it."""
        given, folder, graph = self._datasets[name], self._folder(name), self._plan.graph
        entry, paths = f"{name} {part}", given.paths()
        content, absent = graph.data_lock.content(
            entry, paths, lambda: Content(folder.digest(part)), reading=given.reading()
        )
        if absent:
            graph.notices[f"photos of {name}"] = [
                f"the photos are missing, so their description in data.lock is used. {absent}"
            ]
        elif part == "decisions" and given.decisions and not content.digest:
            graph.notices[entry] = [
                f"{given.decisions} does not exist yet, so no decision is applied. Review the audit's report.html, and"
                " save your decisions under that name."
            ]
        return content.digest, absent

    def _backbone(self, name: str) -> tuple[str, str | None]:
        """A fetched backbone counts by its name, and a folder by its content."""
        backbone = self._datasets[name].backbone or BACKBONE
        if not is_local_backbone(self._workspace, backbone):
            return backbone, None
        content, absent = self._plan.graph.local_backbone(backbone)
        return content.digest, absent

    def _job(self, step: str, name: str, title: str, settings: dict[str, str], **options: Any) -> PhotoJob:
        given, params, key = self._datasets[name], self._plan.params, make_key([step, settings])
        area = SHARDS if given.share and step in _TITLES else PRIVATE
        how = PhotoJobOptions(
            name,
            given.paths(),
            given.reading(),
            given.backbone,
            str(self._cache),
            make_key([self._backbone(name)[0], given.reading().get("value_range"), self._code["audit"]]),
            params.device,
            params.cores if isinstance(params.cores, int) else MAX_CORES,
            params.jobs_per_gpu,
            **options,
        )
        return Job(PHOTO_KIND + step, key, f"{area}/{name}/photos/{step}-{key}", title, settings, {}, {}, how, {})

    def _add(self, job: PhotoJob, inputs: list[Job]) -> PhotoJob:
        job = replace(job, inputs={needed.path.rpartition("/")[2]: needed.path for needed in inputs})
        self._plan.graph.jobs[job.path] = job
        return job

    def result(self, target: PhotoTarget) -> PhotoJob:
        """The job that stores the target's result under its key."""
        if target not in self._results:
            step, name = target
            found = {part: self._content(name, part) for part in PARTS}
            found["backbone"] = self._backbone(name)
            settings = {part: digest for part, (digest, _) in found.items()} | {"code": self._code[step]}
            inputs: list[Job] = []
            if step == "audit":  # Its record and its page say where the data lies.
                paths = self._datasets[name].paths()
                settings["paths"] = make_key([paths.get(key) for key in ("path", "labels", "test_labels")])
            if step == "clean":
                inputs = [self.result(PhotoTarget("audit", name))]
                settings["audit"] = inputs[0].key
            absent = next((why for _, why in found.values() if why), None)
            count = 0 if absent else len(self._folder(name).digests)
            resources = photo_resources(step, count, self._plan.params.max_minutes)
            job = self._job(step, name, _TITLES[step].format(name), settings, absent=absent, resources=resources)
            self._results[target] = self._add(job, inputs)
        return self._results[target]

    def schedule_result(self, target: PhotoTarget) -> PhotoJob:
        job = self.result(target)
        if job.path not in self.state.pending and not self.state.is_finished(job):
            if target.step == "clean":
                self.schedule(PhotoTarget("audit", target.dataset))
            elif not job.options.absent:
                job = self._results[target] = self._add(job, self._schedule_scanning(target, job))
            self.state.schedule([job])
        return job

    def schedule(self, target: PhotoTarget) -> bool:
        """Schedule all that the target needs. Returns whether it is out of date."""
        if target not in self.stale:
            self._refuse_input_among_outputs(target)
            audit_is_stale = target.step == "clean" and self.schedule(PhotoTarget("audit", target.dataset))
            result = self.schedule_result(target)
            if audit_is_stale or result.path in self.state.pending or differing_files(self._workspace, target, result):
                job = self.stale[target] = self.files_job(target)
                self.state.pending[job.path] = job
        return target in self.stale

    def files_job(self, target: PhotoTarget) -> PhotoJob:
        result = self.result(target)
        job = self._job("files", target.dataset, f"write {target.file}", {"step": target.step, "result": result.key})
        return self._add(job, [result])

    def _refuse_input_among_outputs(self, target: PhotoTarget) -> None:
        outputs = {(self._workspace.root / file).resolve(): file for file in target.files}
        for key, path in self._datasets[target.dataset].paths().items():
            if file := outputs.get(self._workspace.locate(path).resolve()):
                raise NoisylabError(
                    f"datasets.{target.dataset}.{key} names {file}, which the workflow would replace. Copy that file"
                    " to another name, and give the copy in params.yaml."
                )

    def _schedule_scanning(self, target: PhotoTarget, result: PhotoJob) -> list[Job]:
        """The jobs that must come before a result. If its new photos fit into one chunk, it scans them itself."""
        name, folder, scan = target.dataset, self._folder(target.dataset), result.options.scan
        digests = folder.digests
        scanned, planned = ScanRecord(self._cache, scan).read(), self._chunk_of[scan]
        chunks = split_into_chunks(digests, scanned.union(planned), self._plan.params.chunk_size)
        chunks = chunks if len(chunks) > 1 else []
        must_fetch = not scanned and not is_local_backbone(self._workspace, result.options.backbone)
        setup = []
        if chunks or must_fetch:
            settings = {"scan": scan, "photos": result.settings["photos"]}
            setup = [self._always(self._job("setup", name, f"prepare to scan {name}", settings), [])]
        for number, chunk in enumerate(chunks, 1):
            title = f"scan and embed {len(chunk):,} photos of {name} (chunk {number} of {len(chunks)})"
            resources = photo_resources("chunk", len(chunk), self._plan.params.max_minutes)
            settings = {"scan": scan, "photos": make_key(chunk)}
            job = self._job("chunk", name, title, settings, files=list(chunk), resources=resources)
            planned |= dict.fromkeys(chunk.values(), self._always(job, setup))
        shared = {planned[digest].path: planned[digest] for digest in digests.values() if digest in planned}
        return [*setup, *shared.values()]

    def _always(self, job: PhotoJob, inputs: list[Job]) -> Job:
        """These jobs leave their work in the cache, which may have been deleted since they left their marker."""
        return self.state.pending.setdefault(job.path, self._add(job, inputs))


def pending_photo_specs(state: WorkspaceState, targets: list[PhotoTarget]) -> list[str]:
    """For running by hand: the frozen specs of the photo jobs that must run, each after what it needs."""
    planner = PhotoPlanner(state)
    for target in targets:
        planner.schedule(target)
    state.freeze([])
    return [state.workspace.spec_name(path) for path, job in state.pending.items() if job.kind.startswith(PHOTO_KIND)]
