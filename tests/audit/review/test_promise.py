"""What the review page says will happen is what `clean` and `train` do."""

import json
import random
from collections import Counter

import pytest
from audit.outcome.test_rules import TABLE, random_audit
from browsing import each
from reviewing import TILES, button, name_class, save, says, summary

from noisylab.audit.api import audit, clean, train
from noisylab.audit.outcome.rules import Outcome, outcomes
from noisylab.audit.record import Photo
from noisylab.audit.review.page_data import photo_columns
from noisylab.audit.review.pictures import Pictures
from noisylab.datasets.user.decisions import Decision

pytestmark = pytest.mark.slow

OUTCOMES = """cases => cases.map(([columns, decisions, renames]) => {
  const list = photosFrom(columns);
  for (const photo of list) photo.decision = decisions[photo.path] ?? null;
  const { outcomeOf } = resultOf(list, classSizes(list), new Map(Object.entries(renames)));
  return list.map(outcomeOf).map(({ label, reason, other, note }) => [label, reason, other.path ?? other, note]);
})"""
FILE = """([decided, classes, renames]) =>
  decisionsText(decided, classes, addedClasses(decided).filter((name) => !classes.includes(name)), new Map(renames))"""
CLICK = """([selector, share]) => {
  const nodes = [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility() && !node.disabled);
  nodes[Math.floor(share * nodes.length)]?.click();
  const asks = document.getElementById("chooser").open;
  return asks && !selector.includes("class-buttons");
}"""


def on_the_page(page, cases):
    """The outcomes that the page's scripts give for each (photos, decisions, renames)."""
    sent = [
        [
            photo_columns(photos, sorted({photo.label for photo in photos}), Pictures({}, {}, {}, {})),
            {path: decision._asdict() for path, decision in decisions.items()},
            renames,
        ]
        for photos, decisions, renames in cases
    ]
    found = page.evaluate(f"text => JSON.stringify(({OUTCOMES})(JSON.parse(text)))", json.dumps(sent))
    return [[Outcome(*row) for row in own] for own in json.loads(found)]


def test_the_page_follows_the_table_of_cases(page, report):
    page.goto(report)
    sound = [Photo(f"{label}/sound{number}", label) for label in TABLE["sound"] for number in range(4)]
    for case in (case for case in TABLE["outcomes"] if not case.get("keep_suspects")):  # The page has no such option.
        listed = case["photos"]
        photos = [Photo(**{key: row[key] for key in row.keys() - {"decision", "outcome"}}) for row in listed]
        decisions = {row["path"]: Decision(**row["decision"]) for row in listed if "decision" in row}
        [found] = on_the_page(page, [(photos + sound, decisions, case.get("renames", {}))])
        assert found[: len(listed)] == [Outcome(**row["outcome"]) for row in listed], case["name"]
    for case in TABLE["files"]:
        decisions = case.get("decisions", {}).items()
        decided = [{"cell": path, "decision": Decision(**one)._asdict()} for path, one in decisions]
        text = page.evaluate(FILE, [decided, TABLE["classes"], [*map(list, case.get("renames", {}).items())]])
        assert text.splitlines() == case["text"], case["name"]


def test_the_page_and_python_agree_on_random_audits(page, report):
    page.goto(report)
    cases = [random_audit(random.Random(seed)) for seed in range(400)]
    assert on_the_page(page, cases) == [outcomes(*case) for case in cases]


def act_at_random(page, rng):
    """One step of a person who presses whatever there is."""

    def click(selector):
        if page.evaluate(CLICK, [selector, rng.random()]):
            page.fill("#class-name", rng.choice(["", "", "gold", "=new", "red", "a, b"]))
            page.evaluate(CLICK, ["#class-buttons button", rng.random()])
            page.evaluate("document.getElementById('chooser').close()")

    step = rng.choices(["tile", "selection", "class", "undo"], [12, 2, 1, 1])[0]
    view = rng.choice(["", "", "kind=copy", "view=photos&order=name&page=2"])
    page.evaluate("go", "#view=overview" if step == "class" else f"#{view}")
    for _ in range(4 * (step == "selection")):
        click(f"{TILES} input")
    buttons = {"tile": f"{TILES} button:not(.pictures)", "selection": "#selection button", "class": "#classes button"}
    click(buttons.get(step, "#undo"))


def promised(page):
    """The label of each photo whose tile says that it is kept."""
    said = []
    for number in (1, 2, 3):
        page.evaluate("go", f"#view=photos&page={number}")
        said += each(page, TILES, "[node.dataset.path, node.querySelector('.outcome strong').textContent]")
    assert len(dict(said)) == sum(before for before, _ in summary(page).values())
    kept = {path: text.removeprefix("Kept as ") for path, text in said if text.startswith("Kept as ")}
    assert Counter(kept.values()) == {name: after for name, (_, after) in summary(page).items() if after}
    assert int(page.inner_text("#result h2 strong")) == len(kept)
    return kept


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_random_decisions_give_the_set_that_the_summary_promised(page, mixed, tiny, tmp_path, seed):
    rng, report, sets = random.Random(seed), mixed.report, []
    for round_ in ("first", "second"):  # The second page starts from the first one's file.
        page.goto(report.as_uri())
        sets.append(promised(page))
        for _ in range(25):
            act_at_random(page, rng)
        sets.append(promised(page))
        file = save(page, tmp_path / f"{round_}.csv")
        assert clean(report.parent, tmp_path / "clean.csv", decisions=file, quiet=True).labels == sets[-1]
        if round_ == "first":
            report = audit(mixed.root, tmp_path / "audit", decisions=file, **tiny).report
    assert sets[0] != sets[1] == sets[2] != sets[3]


def test_the_whole_way_from_the_page_to_a_model(page, mixed, tiny, kit, tmp_path):
    page.goto(mixed.report.as_uri())
    button(page, "train/green/wrong.png", "relabel").click()
    button(page, "train/red/soft.png", "other").click()
    name_class(page, "blue")
    button(page, "train/red/soft.png", "keep").click()
    button(page, "train/blue/copy.png", "keep").click()
    button(page, "train/red/leak.png", "keep").click()
    assert says(page, "train/red/leak.png") == "Left out: a test photo's duplicate"
    page.click("#result-classes >> text=green")
    page.click("#rename")
    name_class(page, "lime")
    kept, file = promised(page), save(page, tmp_path / "decisions.csv")
    named = {"train/green/wrong.png": "red", "train/red/soft.png": "blue", "test/green/t0.png": "lime"}
    assert kept.items() >= (named | {"train/blue/copy.png": "blue", "test/blue/wrong.png": "blue"}).items()
    assert kept.keys().isdisjoint({"train/red/leak.png", "train/green/black.png"})

    clean(mixed.report.parent, tmp_path / "clean.csv", decisions=file, quiet=True)
    assert {row["path"]: row["label"] for row in kit.read_csv(tmp_path / "clean.csv")} == kept
    train(mixed.root, tmp_path / "model", decisions=file, compare=False, epochs=1, **tiny)
    used = [row for row in kit.read_csv(tmp_path / "model/split.csv") if row["split"] != "suspect"]
    assert {row["path"]: row["label"] for row in used} == kept
