"""What the browser keeps of the decisions, in Chromium and in Firefox."""

import json
import subprocess
import sys

import pytest
from browsing import each, launched, press
from release_comparison.release import NoHistoryError, environment, export
from reviewing import button, decided, name_class, paths, rows, summary

from noisylab.audit.api import audit
from noisylab.utils.files import digest_value

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with launched(request.param) as started:
        yield started


def test_tabs_merge(page, report):
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(report)
    button(page, "red/a.png", "drop").click()
    button(page, "red/b.png", "keep").click()
    other.bring_to_front()
    button(other, "green/c.png", "relabel").click()
    button(other, "red/b.png", "drop").click()
    expected = {"red/a.png": "drop", "red/b.png": "drop", "green/c.png": "relabel"}
    page.bring_to_front()
    page.locator('[data-path="red/b.png"][data-decision="drop"]').wait_for()
    page.click("#undo")  # The other tab has overruled that step.
    assert decided(page) == expected
    again = page.context.new_page()
    again.goto(report)
    assert decided(again) == expected


def test_decisions_outlive_another_audit_of_their_folder_alone(page, photos, report, tiny, tmp_path):
    page.goto(audit(photos, tmp_path / "audit", **tiny).report.as_uri())
    press(page, "r k d")
    before = decided(page)
    button(page, "green/c.png", "drop").click()
    (photos / "red/00.png").unlink()
    (photos / "green/c.png").write_bytes((photos / "green/00.png").read_bytes())
    (photos / "green/00.png").unlink()
    again = page.context.new_page()
    again.goto(audit(photos, tmp_path / "audit", **tiny).report.as_uri())
    assert decided(again) == before and len(before) == 3
    assert "green/c.png,drop,,1" in rows(again)
    again.goto(report)
    assert not decided(again)


def test_a_keep_does_not_confirm_a_label_that_nobody_saw(page, easy, tiny, tmp_path):
    def listed(label):
        labels = {f"{file.parent.name}/{file.name}": file.parent.name for file in easy.root.glob("*/*")}
        lines = [",".join(pair) for pair in (labels | {"red/a.png": label}).items()]
        (tmp_path / "labels.csv").write_text("\n".join(["path,label", *lines]))
        return audit(easy.root, tmp_path / "audit", labels=tmp_path / "labels.csv", **tiny).report.as_uri()

    page.goto(listed("red"))
    for path in ("red/a.png", "red/b.png"):
        button(page, path, "keep").click()
    again = page.context.new_page()
    again.goto(listed("green"))
    assert "red/a.png" in paths(again) and rows(again) == ["red/b.png,keep,,1"]


def test_an_edited_file_overrules_what_was_saved_and_nothing_since(page, easy, tiny, tmp_path):
    page.goto(audit(easy.root, tmp_path / "audit", **tiny).report.as_uri())
    for path in ("red/a.png", "red/b.png"):
        button(page, path, "drop").click()
    press(page, "s Escape")
    button(page, "red/b.png", "relabel").click()
    (tmp_path / "edited.csv").write_text("path,decision\nred/a.png,keep\nred/b.png,drop\n")
    again = page.context.new_page()
    again.goto(audit(easy.root, tmp_path / "audit", decisions=tmp_path / "edited.csv", **tiny).report.as_uri())
    assert rows(again) == ["red/a.png,keep,,1", "red/b.png,relabel,blue,1"]
    assert again.inner_text("#saving") == "not saved"


def test_a_deleted_row_stays_deleted_until_it_is_asked_back(page, easy, tiny, tmp_path):
    def audited(*lines):
        (tmp_path / "d.csv").write_text("\n".join(["path,decision", *lines]))
        tab = page.context.new_page()
        tab.goto(audit(easy.root, tmp_path / "audit", decisions=tmp_path / "d.csv", **tiny).report.as_uri())
        return tab

    first = audited("red/a.png,drop")
    button(first, "red/b.png", "drop").click()
    first.click("#result-classes >> text=green")
    first.click("#rename")
    name_class(first, "lime")
    press(first, "s Escape")
    saved = rows(first)
    second = audited("red/a.png,drop")  # Without its new rows, the file is as it was before.
    assert rows(second) == ["red/a.png,drop,,1"] and "overrules 2 decisions" in second.inner_text("#set-aside")
    second.click("#restore")
    assert rows(second) == saved and "lime" in summary(second) and not second.is_visible("#set-aside")
    press(second, "s Escape")
    audited().click("#forget")
    last = audited()
    assert not rows(last) and not last.is_visible("#set-aside")


def test_a_decision_on_a_file_that_has_gone_is_named_and_can_be_removed(page, photos, tiny, tmp_path):
    page.goto(audit(photos, tmp_path / "audit", **tiny).report.as_uri())
    button(page, "red/a.png", "drop").click()
    (photos / "red/a.png").unlink()
    again = page.context.new_page()
    again.goto(audit(photos, tmp_path / "audit", **tiny).report.as_uri())
    assert rows(again) == ["red/a.png,drop,,1"] and again.inner_text("#unlisted").startswith("1 decision is on")
    again.click("#remove-unlisted")
    assert not rows(again)


def test_only_a_file_that_the_page_wrote_itself_is_called_saved(page, report):
    page.goto(report)
    button(page, "red/a.png", "drop").click()
    page.evaluate("""() => {
      HTMLAnchorElement.prototype.click = () => {};
      const file = { write(text) { window.written = text }, close() { throw new Error("The disk is full.") } };
      Object.assign(window, { file, showSaveFilePicker: () => ({ createWritable: () => file }) });
    }""")
    page.click("#next-steps")
    page.click("#save-as")
    page.wait_for_selector("text=Nothing was saved: The disk is full.")
    assert page.inner_text("#saving") == "not saved"
    page.click("#download")  # It is refused.
    assert page.inner_text("#saving") == "download requested" and "saved" not in page.inner_text("body").lower()
    page.evaluate("() => { file.close = () => {} }")
    page.click("#save-as")
    page.wait_for_selector("#saving >> text='saved'")
    assert page.evaluate("written") == "path,decision,label,format\nred/a.png,drop,,1\n"


def test_what_the_second_releases_page_stored_keeps_its_meaning(page, easy, tiny, tmp_path):
    (tmp_path / "d.csv").write_text("path,decision\nblue/d.png,drop\nblue/e.png,drop\n")
    address = audit(easy.root, tmp_path / "audit", decisions=tmp_path / "d.csv", **tiny).report.as_uri()
    key = f"noisylab/2/{digest_value(easy.root.resolve().as_uri())[:12]}"
    basis = digest_value([(f"blue/{name}.png", ("drop", "", "")) for name in "de"])[:8]
    items = {
        key: 5,
        f"{key}/red/a.png": ["relabel", "blue", "keep", "red", 1, basis],
        f"{key}/red/b.png": ["relabel", "gone", "", "red", 9, basis],
        f"{key}/green/c.png": ["keep", "", "", "green", 9, "other"],
        f"{key}/blue/d.png": ["", "", "", "blue", 2, basis],
    }
    page.goto(address)
    page.evaluate("items => Object.assign(localStorage, items)", {name: json.dumps(items[name]) for name in items})
    again = page.context.new_page()
    again.goto(address)
    assert rows(again) == ["blue/e.png,drop,,1,", "green/c.png,keep,,1,", "red/a.png,relabel,blue,1,keep"]


def test_a_full_storage_is_told_and_loses_nothing(page, report):
    page.goto(report)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') } }")
    button(page, "red/a.png", "drop").click()
    assert "cannot keep your decisions" in page.inner_text("#message")
    assert rows(page) == ["red/a.png,drop,,1"]


def test_what_the_first_releases_page_stored_is_carried_over(page, easy, tiny, tmp_path):
    try:
        checkout = export(tmp_path / "release")
    except NoHistoryError as error:
        pytest.skip(str(error))
    arguments = {**tiny, "images": easy.root, "out": tmp_path / "audit", "cache": tmp_path / "cache"}
    program = "import json, sys; from noisylab.audit.api import audit; audit(**json.loads(sys.argv[1]))"
    command = [sys.executable, "-c", program, json.dumps(arguments, default=str)]
    subprocess.run(command, env=environment(checkout, tmp_path / "cache"), check=True)
    address = (tmp_path / "audit/report.html").as_uri()
    page.goto(address)
    for path, text in {"red/a.png": "Relabel", "red/b.png": "Keep", "green/c.png": "Drop"}.items():
        page.click(f'[data-path="{path}"] >> text={text}')
    for _ in range(2):  # The page between is never opened.
        audit(**arguments)
    again = page.context.new_page()
    again.goto(address)
    assert rows(again) == ["green/c.png,drop,,1", "red/a.png,relabel,blue,1", "red/b.png,keep,,1"]
    assert each(again, "#status span") == ["3 of 5 decided", "not saved"]
    button(again, "red/b.png", "undo").click()
    last = page.context.new_page()
    last.goto(address)
    assert decided(last) == {"red/a.png": "relabel", "green/c.png": "drop"}
