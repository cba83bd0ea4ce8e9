import json
from pathlib import Path

import pytest

from noisylab.audit.outcome.rules import Outcome, Photo, outcomes
from noisylab.datasets.user.decisions import Decision

TABLE = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", TABLE["outcomes"], ids=lambda case: case["name"])
def test_the_table_of_cases(case):
    rows = case["photos"]
    photos = [Photo(**{key: row[key] for key in row.keys() - {"decision", "outcome"}}) for row in rows]
    sound = [Photo(f"{label}/sound{number}", label) for label in TABLE["sound"] for number in range(4)]
    decisions = {row["path"]: Decision(**row["decision"]) for row in rows if "decision" in row}
    found = outcomes(photos + sound, decisions, case.get("renames", {}), case.get("keep_suspects", False))
    assert found == [Outcome(**row["outcome"]) for row in rows] + [Outcome(photo.label) for photo in sound]
