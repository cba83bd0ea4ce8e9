"""Deciding on the review page, and never by accident."""

from dataclasses import replace

import pytest
from browsing import each, press
from PIL import Image
from reviewing import TILES, button, decided, name_class, paths, rows, save, says, states

from noisylab.audit import auditing
from noisylab.audit.api import audit, clean, train
from noisylab.audit.findings import judge_splits

pytestmark = pytest.mark.slow
BOXES = "JSON.stringify(node.getBoundingClientRect())"


def test_the_keyboard_and_the_mouse(page, report):
    page.goto(report)
    press(page, "Shift+D")
    assert states(page) == ["drop", "drop", "", "", ""]
    press(page, "u ArrowRight k ArrowRight r")
    assert states(page) == ["", "keep", "", "relabel", ""]
    press(page, "n c")
    page.keyboard.type("dks\n")  # In the box these are letters, not commands.
    assert page.inner_text("#choice-note") == "There is no such class yet."
    name_class(page, "GR")
    assert says(page, paths(page)[0]) == "Kept as green: was red"
    page.click(f"{TILES} >> nth=4 >> text=Drop")
    assert states(page) == ["relabel", "keep", "", "relabel", "drop"]
    page.reload()
    assert states(page) == ["relabel", "keep", "", "relabel", "drop"]
    assert each(page, "#status span") == ["4 of 5 decided", "not saved"]


def test_keys_go_on_across_rows_and_pages(page, busy):
    page.goto(busy.report.as_uri())
    first = paths(page)
    press(page, "ArrowRight ArrowDown")
    assert page.get_attribute(".current", "data-path") == first[6]
    press(page, "ArrowUp ArrowLeft " + "k " * 41 + "u u")
    assert paths(page) == first and states(page) == ["keep"] * 39 + [""]


@pytest.mark.parametrize("device", ["page", "phone"])
@pytest.mark.parametrize("action", ["drop", "relabel", "other", "view"])
def test_a_double_click_at_the_windows_edge_meets_one_photo_and_moves_nothing(request, device, busy, action):
    page = request.getfixturevalue(device)
    page.goto(busy.report.as_uri())
    path = paths(page)[12]
    button(page, path, action).evaluate("node => node.scrollIntoView({block: 'end'})")
    boxes, box = each(page, TILES, BOXES), button(page, path, action).bounding_box()
    page.mouse.dblclick(box["x"] + 20, box["y"] + box["height"] - 10)
    assert decided(page) == ({path: action} if action in ("drop", "relabel") else {})
    assert each(page, TILES, BOXES) == boxes


def test_a_double_click_in_the_dialog_does_not_reach_the_tile_beneath(page, busy):
    page.goto(busy.report.as_uri())
    path = paths(page)[0]
    button(page, path, "other").click()
    box = page.locator("#class-buttons button").last.bounding_box()
    spot = box["x"] + 20, box["y"] + 20
    page.eval_on_selector(
        f"{TILES} >> nth=7 >> [data-do=drop]",
        "(node, [x, y]) => node.style = `position: fixed; z-index: 1; left: ${x - 9}px; top: ${y - 9}px`",
        spot,
    )
    page.mouse.dblclick(*spot)
    assert list(decided(page)) == [path]


def test_keys_act_only_on_what_is_in_view(page, busy):
    page.set_viewport_size({"width": 1280, "height": 380})
    page.goto(busy.report.as_uri())
    press(page, "d Shift+D c")
    assert not decided(page) and "out of sight" in page.inner_text("#message")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.mouse.wheel(0, 900)
    page.wait_for_function("() => document.querySelector('.current').getBoundingClientRect().bottom < 0")
    press(page, "Shift+D")
    assert not decided(page)
    tops = dict(zip(paths(page), each(page, TILES, "node.getBoundingClientRect().top"), strict=True))
    press(page, "Shift+D")
    assert len(decided(page)) >= 10 and all(-40 < tops[path] < 720 for path in decided(page))


def test_a_held_key_decides_once_on_any_layout(page, report):
    page.goto(report)
    for _ in range(4):
        page.keyboard.down("d")
    page.keyboard.up("d")
    keyboard = page.context.new_cdp_session(page)
    for key, code in [("л", "KeyK"), ("δ", "KeyD"), ("k", "KeyV"), (".", "KeyD")]:  # Russian, Greek and Dvorak
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
    assert states(page) == ["drop", "keep", "drop", "keep", ""]


def test_undo_for_a_tile_a_group_and_the_last_step(page, busy):
    page.goto(busy.report.as_uri())
    first, second, third, *_ = paths(page)
    press(page, "k k d")
    page.click(f"{TILES} >> nth=0 >> .path")
    press(page, "u u")
    assert decided(page) == {second: "keep", third: "drop"}
    button(page, second, "undo").click()
    page.click(".section .chip >> nth=0")
    page.click("text=Select 25 undecided")
    page.click("#selection >> text=Relabel as suggested")
    assert states(page) == ["relabel", "relabel", "drop", *["relabel"] * 23]
    page.click("text=Select all 26")
    press(page, "k")  # This keeps the new labels.
    assert states(page) == ["relabel", "relabel", "keep", *["relabel"] * 23]
    page.click("text=Select all 26")
    page.click("#selection >> text=Undo their decisions")
    assert not decided(page)
    page.click("#undo")
    assert len(decided(page)) == 26 and decided(page)[first] == "relabel"
    page.click("#undo")
    page.click("#undo")
    assert decided(page) == {third: "drop"}


def test_another_class_is_one_tap_away(phone, report):
    phone.goto(report)
    button(phone, "red/a.png", "other").tap()
    assert each(phone, "#chosen img", "node.alt") == ["red/a.png"]
    assert each(phone, "#class-buttons button") == ["blue", "green", "red"]
    phone.tap("#chooser >> text=Cancel")
    assert not decided(phone)
    button(phone, "red/a.png", "other").tap()
    phone.tap("#class-buttons >> text=green")
    assert says(phone, "red/a.png") == "Kept as green: was red"


def test_dropping_the_last_copy_is_warned_of_also_a_round_later(page, mixed, tiny, tmp_path):
    copy, original = "train/blue/copy.png", "train/blue/00.png"
    page.goto(mixed.report.as_uri())
    button(page, copy, "view").click()
    assert each(page, "#large .tile", "node.dataset.path") == [copy, original]
    assert all("48 × 48 px" in text and " kB" in text for text in each(page, "#large .facts"))
    page.click("#large [data-do=drop] >> nth=1")
    press(page, "Escape")
    assert says(page, copy) == "Kept as blue: unless you decide" and not page.is_visible("#message")
    page.goto(audit(mixed.root, tmp_path / "a", decisions=save(page, tmp_path / "d.csv"), **tiny).report.as_uri())
    button(page, copy, "drop").click()
    assert page.inner_text("#message") == f"No copy is left of {copy}."
    assert says(page, copy) == "Dropped: no copy is left"
    page.click("#result-warnings >> text=No copy is left of 1 picture")
    assert sorted(paths(page)) == [original, copy]


def test_a_duplicate_can_be_called_another_picture(page, mixed):
    page.goto(f"{mixed.report.as_uri()}#kind=copy")
    assert says(page, "train/blue/copy.png") == "Left out: undecided, a duplicate"
    button(page, "train/blue/copy.png", "distinct").click()
    page.click('[data-path="train/red/leak.png"] .path')
    press(page, "p")
    assert says(page, "train/blue/copy.png") == "Kept as blue: not the same picture"
    assert says(page, "train/red/leak.png") == "Left out: a test photo's duplicate"  # It has the same bytes.
    button(page, "train/blue/copy.png", "other").click()
    name_class(page, "green")
    assert rows(page) == ["train/blue/copy.png,relabel,green,2,no", "train/red/leak.png,keep,,2,no"]


def test_relabelling_a_whole_group_brings_in_no_picture_twice(page, mixed):
    page.goto(f"{mixed.report.as_uri()}#view=photos&search=red/wrong")
    page.click("text=Select all 2")
    press(page, "r")
    assert rows(page) == ["train/red/wrong.png,relabel,blue,1"]
    assert says(page, "train/red/wrong_copy.png").startswith("Left out")


def test_two_findings_are_settled_in_one_visit(page, mixed):
    page.goto(f"{mixed.report.as_uri()}#group=red → blue")
    page.click('[data-path="train/red/soft.png"] .path')
    press(page, "r")
    assert says(page, "train/red/soft.png").endswith(" as blue: relabelled, but blurred")
    assert page.inner_text("#progress").startswith("0 of")
    press(page, "k")
    assert rows(page) == ["train/red/soft.png,relabel,blue,1,keep"] and page.inner_text("#progress").startswith("1 of")
    assert says(page, "train/red/soft.png") == "Kept as blue: was red"


def test_an_off_topic_photo_gets_no_suggestion_and_enters_only_with_a_warning(page, easy, tiny, tmp_path, monkeypatch):
    def judged(*arguments):
        found = judge_splits(*arguments)
        flags = {"image_issue": True, "image_certain": True, "image_problem": "off topic"}
        return replace(found, findings=[row._replace(**flags) if "/a." in row.path else row for row in found.findings])

    monkeypatch.setattr(auditing, "judge_splits", judged)
    page.goto(f"{audit(easy.root, tmp_path, **tiny).report.as_uri()}#kind=label")
    assert not button(page, "red/a.png", "relabel").is_visible()
    page.click("text=Select all 5")
    press(page, "r")
    assert len(rows(page)) == 4 and says(page, "red/a.png") == "Left out: undecided, off topic"
    button(page, "red/a.png", "other").click()
    name_class(page, "blue")
    assert page.inner_text("#message") == "1 photo that looks off topic will now be kept."
    assert says(page, "red/a.png") == "Kept as blue: though it looks off topic"


def test_earlier_decisions_can_be_changed_and_undone(page, easy, tiny, tmp_path):
    text = "path,decision,label\nred/a.png,relabel,blue\nred/b.png,drop,\nred/00.png,drop,\ngreen/c.png,keep,\n"
    (tmp_path / "first.csv").write_text(text)
    page.goto(audit(easy.root, tmp_path / "a", decisions=tmp_path / "first.csv", **tiny).report.as_uri())
    assert page.inner_text("#progress") == "0 of 2 decided, and 4 others"
    page.click("#views >> text=All photos")
    page.select_option("[name=outcome]", "decided")
    button(page, "red/a.png", "keep").click()
    button(page, "red/00.png", "undo").click()
    assert rows(page) == ["green/c.png,keep,,1", "red/a.png,keep,,1", "red/b.png,drop,,1"]
    page.click("text=Select all 4")
    press(page, "u")
    cleaned = clean(tmp_path / "a", tmp_path / "clean.csv", decisions=save(page, tmp_path / "d.csv"), quiet=True)
    assert cleaned.relabelled == 0 and "red/00.png" in cleaned.labels
    assert page.inner_text("#progress") == "0 of 5 decided"


def test_decisions_return_to_audit_and_train_whatever_the_names(page, tiny, kit, tmp_path):
    formula, markup = "=SUM(1,2)", 'a<img src=x onerror="alert(1)">'
    root = kit.fill(tmp_path / "photos", {(formula, "red"): 15, (markup, "blue"): 15, ("007", "green"): 15})
    (root / markup / "<").mkdir()
    wrong = {
        f"{formula}/a, 'b';\"c\".png": "blue",
        f"{markup}/</script><b>é\\1\n.png": "red",
        "007/ {{ 7*7 }} 靴 .png": "red",
        "007/-1.png": "blue",
    }
    for number, (path, colour) in enumerate(wrong.items()):
        kit.draw(colour, 50 + number).save(root / path)
    (root / markup / "<b>.jpg").touch()
    page.goto(audit(root, tmp_path / "first", **tiny).report.as_uri())
    shown = each(page, ".tile .path", "node.title")
    assert set(shown) == set(wrong)
    assert page.locator(":not(li) > b, img[src=x]").count() == 0
    assert page.text_content("#rejected th") == f"{markup}/<b>.jpg"
    press(page, "r r r")
    first = save(page, tmp_path / "first.csv")
    assert each(page, "#status span") == ["3 of 4 decided", "download requested"]

    result = audit(root, tmp_path / "second", decisions=first, **tiny)
    labels, names = {row.path: row.label for row in result.issues}, {"red": formula, "blue": markup}
    assert [labels[path] for path in shown[:3]] == [names[wrong[path]] for path in shown[:3]]
    page.goto(result.report.as_uri())
    assert paths(page) == shown[3:]
    press(page, "d")
    second = save(page, tmp_path / "second.csv")
    assert sorted(row["decision"] for row in kit.read_csv(second)) == ["drop"] + ["relabel"] * 3

    trained = train(root, tmp_path / "model", decisions=second, head_only=True, epochs=1, **tiny)
    assert trained.images["suspect"] == 0 and sum(trained.images.values()) == 48
    for file in (second, *(tmp_path / name for name in ("first/issues.csv", "model/split.csv", "model/rejected.csv"))):
        assert not any(cell.startswith(tuple("=+-@")) for row in kit.read_csv(file) for cell in row.values())


def test_a_page_without_labels_offers_no_relabelling(page, photos, tiny, tmp_path):
    Image.new("RGB", (48, 48)).save(photos / "red/black.png")
    page.goto(f"{audit(photos, tmp_path / 'a', unlabelled=True, **tiny).report.as_uri()}#search=black")
    press(page, "c d")
    assert page.locator(".tile .actions button:visible").all_inner_texts() == ["Keep", "Drop"]
    assert rows(page) == ["red/black.png,drop,,1"]
