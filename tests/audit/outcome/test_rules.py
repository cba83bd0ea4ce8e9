import json
import random
from collections import Counter
from pathlib import Path

import pytest

from noisylab.audit.outcome.rules import Outcome, outcomes
from noisylab.audit.record import Photo
from noisylab.datasets.user.decisions import Decision, Decisions, read_decisions

TABLE = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", TABLE["outcomes"], ids=lambda case: case["name"])
def test_the_table_of_cases(case):
    rows = case["photos"]
    photos = [Photo(**{key: row[key] for key in row.keys() - {"decision", "outcome"}}) for row in rows]
    sound = [Photo(f"{label}/sound{number}", label) for label in TABLE["sound"] for number in range(4)]
    decisions = {row["path"]: Decision(**row["decision"]) for row in rows if "decision" in row}
    found = outcomes(photos + sound, decisions, case.get("renames", {}), case.get("keep_suspects", False))
    assert found == [Outcome(**row["outcome"]) for row in rows] + [Outcome(photo.label) for photo in sound]


@pytest.mark.parametrize("case", TABLE["files"], ids=lambda case: case["name"])
def test_the_files_that_the_page_writes(case, tmp_path):
    (tmp_path / "d.csv").write_text("\n".join(case["text"]) + "\n", encoding="utf-8")
    photos = {path: Decision(**one) for path, one in case.get("decisions", {}).items()}
    found = read_decisions(tmp_path / "d.csv", tmp_path, TABLE["classes"], warn=pytest.fail)
    assert found == Decisions(photos, case.get("renames", {}), case.get("added", []))


def random_audit(rng):
    photos, splits = [], rng.choice([[""], ["train", "train", "train", "validation", "test"]])
    for number in range(30):
        label, other = rng.sample("abcd", 2)
        looks_like, problem = rng.choice(["", other]), rng.choice(["", "", "blurry", "off topic"])
        original = rng.choice(["", "", *rng.sample(["", *(one.path for one in photos if not one.duplicate_of)], 1)])
        certain = [bool(finding) and rng.random() < 0.7 for finding in (looks_like, problem)]
        found = looks_like, problem, original, rng.choice(splits), rng.choice(["", "", "", "g"]), "", *certain
        digest = f"{original}/{rng.randrange(3)}" if original else f"{number}/0"
        photos.append(Photo(str(number), label, rng.randrange(4), digest, *found))
    choices = [Decision("keep"), Decision("drop"), Decision("keep", duplicate="no")]
    choices += [Decision("relabel", label, damage) for label in "ab" for damage in ("", "keep")]
    decisions = {photo.path: rng.choice(choices) for photo in rng.sample(photos, rng.choice([0, 4, 15]))}
    return photos, decisions, rng.choice([{}, {"a": "b"}, {"a": "c", "c": "a"}])


def test_what_holds_whatever_is_found_and_decided():
    seen = Counter()
    for seed in range(400):
        photos, decisions, renames = random_audit(random.Random(seed))
        found = dict(zip(photos, outcomes(photos, decisions, renames), strict=True))
        by_path = {photo.path: one for photo, one in found.items()}
        pictures, groups, kept, lost = {}, {}, Counter(), Counter()
        for photo, one in found.items():
            decision, held_out = decisions.get(photo.path), photo.split in ("validation", "test")
            label = decision.label if decision and decision.label else photo.label
            assert one.label == renames.get(label, label)
            assert (one.reason == "dropped") == (decision == Decision("drop"))
            if photo.split == "test":
                assert one.reason in ("", "dropped")
            if held_out or (decision and (decision.keeps_image or photo.problem != "blurry")):
                assert one.reason not in ("label", "image", "duplicate")
            assert one.reason != "label" or photo.label_certain
            assert one.reason != "image" or photo.image_certain
            if one.reason == "duplicate":
                assert by_path[one.other].reason not in ("dropped", "duplicate")
            if one.kept:  # Neither a picture nor a group is kept on both sides of a split.
                if not (decision and decision.is_distinct):
                    assert pictures.setdefault(photo.duplicate_of or photo.path, photo.split) == photo.split
                assert pictures.setdefault(photo.digest, photo.split) == photo.split
                assert not photo.group or groups.setdefault(photo.group, photo.split) == photo.split
            if not held_out and not photo.duplicate_of and all(other.duplicate_of != photo.path for other in photos):
                lost[one.label] += one.reason in ("label", "image")
            kept[one.label] += one.kept and not held_out
            seen.update([one.reason, one.note])
        assert all(kept[label] >= count for label, count in lost.items())
    assert len(seen) == 10  # Every reason and note occurred.


def test_keeping_a_copy_never_removes_its_original():
    for seed in range(200):
        photos, decisions, renames = random_audit(random.Random(seed))
        before = dict(zip([photo.path for photo in photos], outcomes(photos, decisions, renames, True), strict=True))
        for copy in (photo for photo in photos if photo.duplicate_of and photo.path not in decisions):
            after = outcomes(photos, decisions | {copy.path: Decision("keep")}, renames, True)
            original = before[copy.duplicate_of]
            assert after[int(copy.duplicate_of)].kept or not original.kept or original.note == "spared"
