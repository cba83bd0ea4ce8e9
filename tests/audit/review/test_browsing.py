"""Every photo is on the review page, to be found, seen and decided on, and every class can be renamed."""

import re
import shutil

import numpy as np
import pytest
from browsing import each, press
from PIL import Image
from reviewing import TILES, button, count_shown, decided, name_class, paths, rows, save, says, states, summary

from noisylab.audit.api import audit

pytestmark = pytest.mark.slow
WIDTH = "async image => { await image.decode(); return image.naturalWidth }"


def test_a_photo_without_a_finding_is_found_by_name_and_relabelled(page, report):
    page.goto(f"{report}#kind=label&class=blue")
    press(page, "/")
    page.keyboard.type("RED\\07")  # Here they are letters, not commands.
    assert paths(page) == ["red/07.png"] and says(page, "red/07.png") == "Kept as red: nothing to decide"
    press(page, "Enter c")
    name_class(page, "green")
    assert rows(page) == ["red/07.png,relabel,green,1"] and says(page, "red/07.png") == "Kept as green: was red"
    page.go_back()
    assert sorted(paths(page)) == ["blue/d.png", "blue/e.png"]


def test_a_class_is_browsed_least_typical_first_and_several_are_relabelled(page, report):
    page.goto(report)
    page.click("#result-classes >> text=red")
    shown = paths(page)
    assert len(shown) == 32 and sorted(shown[:2]) == ["red/a.png", "red/b.png"]
    button(page, shown[2], "drop").click()
    button(page, shown[0], "select").click()
    button(page, shown[3], "select").click(modifiers=["Shift"])
    button(page, shown[6], "view").click()  # While some are selected, a click on a picture selects it too.
    assert page.inner_text("#selection output") == "5 selected"
    press(page, "c")
    name_class(page, "blue")
    moved = [shown[place] for place in (0, 1, 3, 6)]
    assert decided(page) == dict.fromkeys(moved, "relabel") | {shown[2]: "drop"} and summary(page)["red"] == (32, 27)
    for name, (_, after) in summary(page).items():  # A relabelled photo is counted and listed under one class.
        page.click(f"#result-classes tr:has([title={name}]) td a")
        assert count_shown(page) == after and set(moved) & set(paths(page)) == (set(moved) if name == "blue" else set())
    page.click("#undo")
    assert rows(page) == [f"{shown[2]},drop,,1"]


def test_classes_are_renamed_merged_and_added(page, easy, tiny, tmp_path):
    page.goto(f"{audit(easy.root, tmp_path / 'a', **tiny).report.as_uri()}#view=photos&class=red")
    page.click("#rename")
    name_class(page, " Blu  ish ")
    assert count_shown(page) == 32 and list(summary(page)) == ["blue", "green", "Blu ish"]
    page.click("#rename")
    page.click("text=Merge into blue")
    assert count_shown(page) == 64 == summary(page)["blue"][0]
    page.click("#views >> text=Suspects")
    assert says(page, "red/a.png") == "Kept as blue: nothing to decide"
    button(page, "green/c.png", "other").click()
    name_class(page, "red")
    assert "former name of blue" in page.inner_text("#choice-note")
    name_class(page, "gold")
    assert not decided(page)  # Enter adds no class.
    page.click("#new-name")
    expected = [",add,gold,2,", ",merge,blue,2,red", "green/c.png,relabel,gold,1,"]
    page.reload()
    assert rows(page) == expected and summary(page)["gold"] == (0, 1)

    page.goto(audit(easy.root, tmp_path / "b", decisions=save(page, tmp_path / "d.csv"), **tiny).report.as_uri())
    assert rows(page) == expected
    page.click("#result-classes >> text=blue")
    page.click("text=Separate red")
    assert list(summary(page)) == ["blue", "green", "red", "gold"] and summary(page)["red"][0] == 32


def test_the_large_view_opens_the_file_beside_typical_photos(page, photos, tiny, kit, tmp_path):
    kit.draw("blue", 100).resize((300, 300)).save(photos / "red/a.png")
    (photos / "red/a.png").rename(photos / "red/a #1 %41?.png")
    report = audit(photos, tmp_path / "audit", **tiny).report

    def enlarged(address):
        page.goto(address)
        button(page, "red/a #1 %41?.png", "view").click()
        page.locator("#large .facts").get_by_text(re.compile("Open the file|A thumbnail")).wait_for()
        return page.locator("#large img").evaluate(WIDTH)

    assert enlarged(report.as_uri()) == 300
    assert each(page, "#typical h3") == ["Typical of red given", "Typical of blue suggested"]
    assert [path.split("/")[0] for path in each(page, "#typical img", "node.alt")] == ["red"] * 3 + ["blue"] * 3
    alone = tmp_path / "else" / "where" / "report.html"
    alone.parent.mkdir(parents=True)
    assert enlarged(shutil.copy(report, alone).as_uri()) == 300
    (tmp_path / "moved").mkdir()
    for folder in (photos, report.parent):
        folder.rename(tmp_path / "moved" / folder.name)
    assert enlarged((tmp_path / "moved/audit/report.html").as_uri()) == 300
    assert enlarged(alone.as_uri()) == 192 and "A thumbnail" in page.inner_text("#large")
    page.goto(f"{alone.as_uri()}#view=photos&page=2")  # A small set needs no folder at all.
    assert each(page, f"{TILES} img", "node.src.slice(0, 10)") == ["data:image"] * 40


def test_further_pictures_load_from_the_folder_unless_no_browser_shows_them(page, photos, tiny, kit, tmp_path):
    for name in ("scan.tif", "scan.ppm", "scan.jpg"):
        kit.draw("red", sum(name.encode()), 128).save(photos / "red" / name)
    Image.fromarray(np.asarray(kit.draw("red", 60, 128).convert("L"), np.uint16) * 257).save(photos / "red/scan.png")
    report = audit(photos, tmp_path / "audit", review=1, **tiny).report
    page.goto(f"{report.as_uri()}#view=photos&search=scan&order=name")
    sources = dict(zip(paths(page), each(page, f"{TILES} img", "node.src.slice(0, 4)"), strict=True))
    assert sources == {"red/scan.jpg": "file", "red/scan.png": "data", "red/scan.ppm": "data", "red/scan.tif": "data"}
    assert all(image.evaluate(WIDTH) >= 64 for image in page.locator(f"{TILES} img").all())
    assert not page.is_visible("#missing")
    photos.rename(tmp_path / "gone")
    page.fill("#search", "green/1")
    page.wait_for_selector("#missing >> text=--review 99")


def test_one_tile_stands_for_a_placeholder_in_every_class(page, photos, tiny, easy, tmp_path):
    blanks = [f"{name}/blank{number}.png" for name in ("red", "green", "blue") for number in range(20)]
    for path in blanks:
        Image.new("RGB", (48, 48), "white").save(photos / path)
    page.goto(audit(photos, tmp_path / "a", review=6, **tiny).report.as_uri())
    [stack] = set(paths(page)) - set(easy.flips)
    assert "With 59 more like it" in page.inner_text(f'[data-path="{stack}"]')
    assert set(each(page, f"{TILES} img", "node.src.slice(0, 4)")) == {"data"}
    button(page, stack, "drop").click()
    assert rows(page) == [f"{path},drop,,1" for path in sorted(blanks)]
    assert says(page, stack) == "None of 60 kept: your decision"


def test_a_page_with_no_thumbnails_still_lists_and_saves(page, easy, tiny, tmp_path):
    page.goto(f"{audit(easy.root, tmp_path, review=0, **tiny).report.as_uri()}#search=nothing")
    press(page, "k ArrowDown u n v x")
    assert save(page, tmp_path / "d.csv").read_text() == "path,decision,label,format\n"
    page.click("#clear")
    assert states(page) == [""] * 5 and page.locator(f"{TILES} img").first.evaluate(WIDTH) == 48
