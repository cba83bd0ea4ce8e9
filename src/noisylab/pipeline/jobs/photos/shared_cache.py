"""Using the photo commands' cache from several nodes.

SQLite's own locks and page cache cannot be trusted on a network file system. So a job opens the database only while
it holds a lock of the kind that the workspace relies on anyway, and closes it before it lets go.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock

from noisylab.audit.scan.cache import Cache, open_cache
from noisylab.pipeline.store.artefacts import wait_for
from noisylab.pipeline.store.workspace import Workspace

log = logging.getLogger("noisylab")
LOCK = "photo_cache.lock"


@contextmanager
def sole_use(workspace: Workspace, cache: Path) -> Iterator[None]:
    """The workspace's lock is known to work across nodes. The cache's also holds off other workspaces."""
    announce = partial(log.warning, "another job is using the cache in %s; waiting for it", cache)
    with wait_for(FileLock(workspace.state / LOCK), 30, announce), wait_for(FileLock(cache / LOCK), 30, announce):
        yield


class CacheInTurns(Cache):
    """For a job that only adds records. It takes the lock for each batch, so other jobs compute meanwhile."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace, self.folder = workspace, folder

    @contextmanager
    def _opened(self) -> Iterator[Cache]:
        with sole_use(self._workspace, self.folder), open_cache(self.folder) as cache:
            yield cache

    def missing(self, kind: str, digests: Iterable[str]) -> set[str]:
        with self._opened() as cache:
            return cache.missing(kind, digests)

    def get(self, kind: str, digest: str) -> None:
        """Scanning asks only for a file's header in this way, and reading it again is quicker than taking a turn."""

    def put(self, records: Iterable[tuple[str, str, bytes]]) -> None:
        if batch := list(records):
            with self._opened() as cache:
                cache.put(batch)
