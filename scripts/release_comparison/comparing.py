"""The rule: equal keys give equal bytes, and a key changes only by a correction, to the code or to a preset."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from release_comparison.artefacts import ADDED, FAILURE, Artefact, read_artefacts, read_json

CORRECTION = "correction."
KINDS = {
    "pack": "clean shards",
    "corrupt": "corrupted images",
    "relabel": "noisy labels",
    "train": "runs",
    "model": "photo models",
    "audit": "audits",
}


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in {*old, *new} if name not in old or name not in new or old[name] != new[name])


def _changed_files(old: Artefact, new: Artefact) -> list[str]:
    return [name for name in _changed(old.files, new.files) if name in old.files or name not in ADDED.get(old.kind, ())]


def _causes(old: Artefact, new: Artefact) -> tuple[list[str], list[str]]:
    """The corrections that set `new` apart from `old`, and the changes that none of them explains."""
    declared = [(value["name"], value["before"], value["after"]) for value in new.corrected]
    corrections, unexplained = [], []
    for name in _changed(old.identity, new.identity):
        if name.startswith(CORRECTION) and name in new.identity:
            corrections.append(name)
        elif (name, old.identity.get(name), new.identity.get(name)) in declared:
            corrections.append(f"the preset's {name.rpartition('.')[2]}")
        else:
            unexplained.append(name)
    return corrections, unexplained


class Comparison:
    def __init__(self) -> None:
        self.differences: list[str] = []
        self.counts: dict[str, Counter[str]] = {"Equal": Counter(), "Corrected": Counter(), "New": Counter()}

    def add_case(self, release: Path, tree: Path) -> None:
        """Compare the folders in which the two sides ran a case."""
        problems = [
            f"failed in the {side}:\n{(folder / FAILURE).read_text()}"
            for side, folder in (("release", release), ("tree", tree))
            if (folder / FAILURE).exists()
        ]
        if not release.exists():
            self.counts["New"][f"case {tree.name}"] += 1
        elif not problems:
            before = read_artefacts(release)
            problems += self._compare(before, read_artefacts(tree)) if before else ["the release stored nothing"]
        for summary in sorted(release.glob("runs/**/summary.json")):
            if read_json(summary)["status"] != "done":
                problems.append(f"{summary.parent.relative_to(release)} diverged, so it proves too little")
        self.differences += [f"{release.name}: {problem}" for problem in problems]

    def _compare(self, before: dict[str, Artefact], after: dict[str, Artefact]) -> Iterator[str]:
        gained = defaultdict(list)
        for path, new in after.items():
            if path not in before:
                gained[new.stem].append(new)
        for path, old in before.items():
            if path not in after:
                if problem := self._explain(old, gained[old.stem]):
                    yield f"{path}: {problem}"
            elif names := _changed_files(old, after[path]):
                yield f"{path}: equal keys, other bytes in {', '.join(names)}"
            else:
                self.counts["Equal"][KINDS.get(old.kind, old.kind) if old.files else "planned keys"] += 1
        self.counts["New"].update(stem for stem, artefacts in gained.items() for _ in artefacts)

    def _explain(self, old: Artefact, candidates: list[Artefact]) -> str | None:
        """Takes the successor of a lost key, the most alike, out of `candidates`. Gives what is wrong with it."""
        if not candidates:
            return "no longer planned"
        new = min(candidates, key=lambda new: len(_causes(old, new)[1]))
        candidates.remove(new)
        corrections, unexplained = _causes(old, new)
        if unexplained or not corrections:
            return f"changed key with no correction ({', '.join(unexplained) or 'cause unknown'})"
        self.counts["Corrected"].update(f"by {name}" for name in corrections)
        return None

    def lines(self) -> Iterator[str]:
        yield from self.differences
        for title, counts in self.counts.items():
            yield f"{title}: {', '.join(f'{count:,} {name}' for name, count in sorted(counts.items())) or 'nothing'}"
        yield f"Differences: {len(self.differences):,}"
