"""code.lock: the fingerprints that a workspace counts as earlier ones."""

from noisylab.pipeline.store.locks import Lock
from noisylab.pipeline.store.workspace import Workspace


class CodeLock(Lock):
    """For each unit, `{fingerprint: the one that goes into keys}`.

    A plug-in's fingerprint covers its `label` and `citation`, as 0.1.0's did. So that these can change, its entry is
    under its fingerprint without them, and holds the first full one that was seen.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "code.lock")
        self._first_seen = Lock(workspace.state / "captions.json")  # for commands that write nothing else

    def resolve_aliases(self, fingerprints: dict[str, str], uncaptioned: dict[str, str]) -> dict[str, str]:
        """The fingerprints that go into keys. `uncaptioned` has the plug-ins' without their captions."""
        entries, seen, resolved = self.entries(), self._first_seen.entries(), {}
        for unit, fingerprint in fingerprints.items():
            aliases, bare = entries.get(unit, {}), uncaptioned.get(unit)
            if bare is None:
                resolved[unit] = aliases.get(fingerprint, fingerprint)
            elif bare in aliases:
                resolved[unit] = aliases[bare]
            else:
                first = seen.get(unit, {}).get(bare, fingerprint)
                self._first_seen.update({unit: {bare: first}})
                resolved[unit] = aliases.get(first, first)
                self.pending[unit] = {bare: resolved[unit]}
        return resolved
