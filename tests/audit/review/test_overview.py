"""What the review page says of the audit, and how its suspects are laid out."""

import shlex
from itertools import groupby

import pytest
from browsing import each
from reviewing import TILES, button, count_shown, paths, save, says, summary
from typer.testing import CliRunner

from noisylab.audit.api import audit
from noisylab.audit.scores.labels import LabelScores
from noisylab.cli import app

CELLS = "[...node.cells].slice(0, 4).map(cell => cell.textContent)"


def test_the_overview(page, report):
    page.goto(f"{report}#view=overview")
    assert float(page.inner_text("#noise-rate").removesuffix(" %")) == pytest.approx(100 * 5 / 95, abs=1.5)
    assert each(page, "dfn") == ["suspect", "label score", "image score", "noise rate"]
    assert each(page, "#classes tbody tr", CELLS) == [
        ["blue", "32", "2", "0"],
        ["green", "31", "1", "0"],
        ["red", "32", "2", "0"],
    ]
    assert each(page, "#matrix tbody tr", CELLS) == [
        ["blue", "30", "1", "1"],
        ["green", "", "30", "1"],
        ["red", "2", "", "30"],
    ]
    page.click("#matrix tbody tr:nth-child(2) a")
    assert paths(page) == ["green/c.png"] and not page.is_visible("#verdict")
    assert each(page, "#help dt", "node.firstChild.data.trim()") == ["Keep", "Drop", "Relabel", "Other", "Not the same"]


def test_the_verdict_on_the_features_comes_first(page, easy, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(LabelScores, "verdict", lambda self, names: "The features cannot tell <these> apart.")
    page.goto(audit(easy.root, tmp_path, **tiny).report.as_uri())
    assert page.inner_text("body").startswith("Read this first. The features cannot tell <these> apart.")
    assert page.text_content("header").count("cannot tell") == 1


def test_annotators_and_their_votes_are_shown(page, easy, tiny, tmp_path):
    files = [f"{file.parent.name}/{file.name}" for file in easy.root.glob("*/*")]
    votes = [f"{path},{who},{path.split('/')[0]}" for path in files for who in ("ann", "bo")]
    others = easy.flips | {(disputed := "red/07.png"): "green"}
    votes += [f"{path},cy,{others.get(path, path.split('/')[0])}" for path in files]
    (tmp_path / "votes.csv").write_text("\n".join(["path,annotator,label", *votes]))
    result = audit(easy.root, tmp_path / "a", labels=tmp_path / "votes.csv", **tiny)
    assert next(row.path for row in result.issues if not (row.label_issue or row.image_issue)) == disputed
    page.goto(f"{result.report.as_uri()}#view=photos")
    assert ["1 ×" in text for text in each(page, TILES)[:7]] == [True] * 6 + [False]
    page.click("#views >> text=Overview")
    assert each(page, "#annotators tbody tr", CELLS)[0] == ["cy", "95", "94 %"]
    page.fill("#search", "red/a")
    assert "Votes: 2 × red, 1 × blue" in page.inner_text(TILES)


def test_every_count_leads_to_that_many_photos_and_back_returns(page, mixed):
    page.goto(mixed.report.as_uri())
    button(page, "train/green/wrong.png", "relabel").click()
    button(page, "train/blue/copy.png", "drop").click()
    page.click("#views >> text=Overview")
    links = page.locator("#totals a, #classes td a, #matrix a, #result-changes a, #result-classes td a").all()
    assert len(links) > 15
    for link in links:
        count = int(link.inner_text().split()[0])
        link.dispatch_event("click")
        assert count_shown(page) == count
        page.go_back()


def test_filters_groups_and_pages(page, busy):
    page.goto(busy.report.as_uri())
    flagged = {row.path: row for row in busy.issues if row.label_issue or row.image_issue or row.duplicate_of}
    first = paths(page)
    page.click("#pages >> text=Next")
    assert len(first) == 40 and sorted(first + paths(page)) == sorted(flagged)
    page.click("#kinds >> text=Suspect images")
    page.select_option("[name=class]", "blue")
    assert sorted(paths(page)) == ["blue/soft3.png", "blue/soft4.png"]
    page.select_option("[name=outcome]", "undecided")
    button(page, "blue/soft3.png", "drop").click()
    assert len(paths(page)) == 2
    page.click("#clear")
    page.select_option("[name=outcome]", "dropped")
    assert paths(page) == ["blue/soft3.png"]
    page.click("#clear")
    page.click(".section >> text=red → blue")
    assert sorted(paths(page)) == [f"red/wrong{number:02d}.png" for number in range(26)]


def test_suspects_stand_in_groups_by_their_scores(page, busy):
    page.goto(f"{busy.report.as_uri()}#kind=label")
    by_path = {row.path: row for row in busy.issues}
    runs = groupby(map(by_path.get, paths(page)), lambda row: (row.label, row.suggested_label))
    scores = [[round(row.label_score, 3) for row in own] for _, own in runs]
    assert len(scores) == 2 and all(own == sorted(own) for own in scores)


def test_small_groups_fill_one_row(page, report):
    page.goto(report)
    tops = each(page, TILES, "node.offsetTop")
    assert len(tops) == 5 and len(set(tops)) == 1


def test_test_photos_are_shown_apart_and_stay(page, mixed):
    page.goto(mixed.report.as_uri())
    sections = each(page, ".section", "[...node.querySelectorAll('.tile')].map(tile => tile.dataset.path)")
    assert each(page, ".section h2 bdi")[-1] == "Validation and test" and sections[-1] == ["test/blue/wrong.png"]
    assert all(path.startswith("train/") for own in sections[:-1] for path in own)
    assert says(page, "test/blue/wrong.png") == "Kept as blue: unless you decide"
    assert says(page, "train/red/leak.png") == "Left out: a test photo's duplicate"
    assert says(page, "train/green/black.png").startswith("Left out: undecided, ")


def test_the_summary_warns_when_a_class_loses_much(page, mixed):
    page.goto(f"{mixed.report.as_uri()}#view=photos&search=train/blue")
    assert not page.is_visible("#result-warnings") and summary(page)["blue"] == (28, 27)
    page.click("text=Select all 23")
    page.click("#selection >> text=Drop")
    assert "blue loses all of its 23 training photos." in each(page, "#result-warnings li")
    assert summary(page)["blue"] == (28, 5)
    page.mouse.wheel(0, 900)
    page.wait_for_function("() => scrollY > 500")
    assert 0 < page.locator("#result").bounding_box()["y"] < 100


def test_the_next_commands_run_as_they_stand(page, photos, tiny, kit, tmp_path, monkeypatch):
    root = photos.rename(tmp_path / "it's  $(my) photos")
    monkeypatch.chdir(tmp_path)
    page.goto(audit(root.name, "-out", mirror=False, **tiny).report.absolute().as_uri())
    button(page, "red/a.png", "drop").click()
    save(page, page.text_content("#destination"))
    monkeypatch.chdir(root)
    commands = [shlex.split(command) for command in each(page, ".command code")]
    assert [words[1] for words in commands] == ["clean", "train", "audit"] and "--no-mirror" in commands[1]
    for words in commands:
        result = CliRunner().invoke(app, words[1:] + ["--epochs", "1"] * (words[1] == "train"))
        assert result.exit_code == 0, result.output
    for file in ("issues.csv", "cleaned/labels.csv", "model/split.csv"):
        listed = {row["path"] for row in kit.read_csv(tmp_path / "-out" / file)}
        assert "red/00.png" in listed and "red/a.png" not in listed
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#next-steps")
    page.click(".command button >> nth=0")
    assert shlex.split(page.evaluate("navigator.clipboard.readText()")) == commands[0]


def test_a_phone_fits_it_with_buttons_for_a_finger(phone, busy):
    phone.goto(busy.report.as_uri())
    steps = "#kinds >> text=Duplicates", f"{TILES} [data-do=view]", "#large [data-do=other] >> nth=0"
    closing = "#chooser [data-close]", "#viewer [data-close]"
    for step in (*steps, *closing, ".select", "text=Map", "text=Overview", "#result-toggle", "#next-steps"):
        phone.tap(step)
        heights = each(phone, "button, select, input:not([type=checkbox]), .select", "node.offsetHeight")
        assert min(filter(None, heights)) >= 44
        cut = each(phone, "html, dialog, .tile, .tile > *", "node.scrollWidth > node.clientWidth")
        assert not any(cut) and phone.evaluate("innerWidth") == 390


def test_a_long_name_keeps_one_line_and_its_ending(page, busy):
    page.goto(f"{busy.report.as_uri()}#view=photos&search=long_name")
    name, ending = (page.locator(f"{TILES} {part}").bounding_box() for part in (".path", ".path span span + span"))
    assert name["height"] < 20 and ending["x"] + ending["width"] <= name["x"] + name["width"] + 1
    assert page.get_attribute(f"{TILES} .path", "title") == paths(page)[0]
