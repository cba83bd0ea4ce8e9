import io
import os
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image, ImageDraw, ImageFilter

from noisylab.audit import auditing
from noisylab.audit.api import audit
from noisylab.audit.scan import scanner as scan
from noisylab.datasets.images.decoder import MAX_BYTES
from noisylab.errors import NoisylabError

COLUMNS = (
    "path label suggested_label label_score image_score label_issue image_issue duplicate_of image_problem "
    "label_certain image_certain"
)


def by_path(result):
    return {row.path: row for row in result.issues}


def test_planted_flips_head_the_list(easy, tiny, kit, tmp_path):
    result = audit(easy.root, tmp_path, **tiny)
    rows = kit.read_csv(tmp_path / "issues.csv")
    assert list(rows[0]) == COLUMNS.split()
    assert len(rows) == 95
    assert {row["path"]: row["suggested_label"] for row in rows[:5]} == easy.flips
    assert [row["label_issue"] for row in rows] == ["true"] * 5 + ["false"] * 90
    assert {(row["image_issue"], row["duplicate_of"]) for row in rows} == {("false", "")}
    assert all(row["suggested_label"] == row["label"] for row in rows[5:])
    worst = [min(float(row["label_score"]), float(row["image_score"])) for row in rows]
    assert worst == sorted(worst) and worst[0] >= 0 and worst[-1] <= 1
    assert result.noise_rate == pytest.approx(5 / 95, abs=0.01)
    assert (tmp_path / "rejected.csv").read_text() == "path,reason\n"


def test_originals_stay_and_no_connection_is_made(photos, tiny, tmp_path, monkeypatch):
    def state():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in photos.rglob("*")}

    before, attempts = state(), []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: attempts.append(address))
    audit(photos, tmp_path / "out", **tiny | {"cache": tmp_path / "cache"})
    assert state() == before
    assert not attempts


def test_only_new_content_is_computed(photos, tiny, kit, tmp_path):
    tiny = tiny | {"cache": tmp_path / "cache"}
    assert audit(photos, tmp_path / "a", **tiny).computed == 95
    (tmp_path / "a").rename(tmp_path / "b")  # The page names its own folder.
    assert audit(photos, tmp_path / "a", **tiny).computed == 0
    for name in ("issues.csv", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    moved = photos.rename(tmp_path / "moved")
    (moved / "red/00.png").rename(moved / "red/renamed.png")
    kit.draw("red", 500).save(moved / "red/new.png")
    kit.draw("green", 501).save(moved / "red/01.png")
    result = audit(moved, tmp_path / "a", **tiny)
    assert result.computed == 2
    assert by_path(result)["red/01.png"].suggested_label == "green"
    assert audit(moved, tmp_path / "a", **tiny | {"image_size": 40}).computed == 96


def test_an_interrupted_audit_keeps_its_features(easy, tiny, tmp_path, monkeypatch):
    tiny, seen, resized = tiny | {"cache": tmp_path / "cache"}, [], scan.resized

    def interrupting(pixels, size):
        seen.append(size)
        if len(seen) > 60:
            raise KeyboardInterrupt
        return resized(pixels, size)

    with monkeypatch.context() as patch:
        patch.setattr(scan, "resized", interrupting)
        patch.setattr(scan, "batch_size", lambda side, device, threaded: 8)
        with pytest.raises(KeyboardInterrupt):
            audit(easy.root, tmp_path / "out", **tiny)
    assert audit(easy.root, tmp_path / "out", **tiny).computed in (95 - 56, 95 - 48)


def test_bad_files_are_rejected_with_reasons(photos, tiny, kit, tmp_path):
    whole = io.BytesIO()
    kit.draw("red", 7, 200).save(whole, "JPEG")
    (photos / "red/half.jpg").write_bytes(whole.getvalue()[: whole.tell() // 2])
    (photos / "red/empty.jpg").touch()
    for name in ("red/page.jpg", "blue/same page.jpg"):
        (photos / name).write_text("<html>Not found</html>")
    with (photos / "red/huge.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    Image.new("1", (9000, 9000)).save(photos / "red/bomb.png")
    (photos / "red/gone.jpg").symlink_to("nowhere")
    os.mkfifo(photos / "red/pipe.jpg")
    (photos / ".ipynb_checkpoints").mkdir()
    for litter in (".DS_Store", "red/._a.jpg", ".ipynb_checkpoints/x.png"):
        (photos / litter).write_text("x")
    assert len(audit(photos, tmp_path / "out", **tiny).issues) == 95
    reasons = {row["path"]: row["reason"] for row in kit.read_csv(tmp_path / "out/rejected.csv")}
    expected = {
        "red/half.jpg": "truncated",
        "red/empty.jpg": "empty",
        "red/page.jpg": "HTML",
        "blue/same page.jpg": "HTML",
        "red/huge.jpg": "limit of 100,000,000",
        "red/bomb.png": "limit of 80,000,000 pixels",
        "red/gone.jpg": "does not exist",
        "red/pipe.jpg": "not a regular file",
    }
    assert reasons.keys() == expected.keys()
    assert all(words in reasons[path] for path, words in expected.items())


def test_odd_shapes_are_scored(photos, tiny, tmp_path):
    shapes = [(1, 1), (1, 300), (5000, 2), (3, 7), (700, 260)]
    for width, height in shapes:
        pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(photos / f"red/{width}x{height}.png")
    result = audit(photos, tmp_path / "out", **tiny)
    assert len(result.issues) == 95 + len(shapes)
    assert all(0 <= row.label_score <= 1 and 0 <= row.image_score <= 1 for row in result.issues)
    assert by_path(result)["red/1x1.png"].image_problem == "blank"


def test_classes_without_examples_are_named(photos, easy, tiny, kit, tmp_path):
    (photos / "hats").mkdir()
    (photos / "socks").mkdir()
    (photos / "socks/broken.jpg").write_text("no")
    kit.fill(photos, {"gold": 2})
    result = audit(photos, tmp_path / "out", **tiny)
    assert [sum(repr(name) in warning for warning in result.warnings) for name in ("hats", "socks", "gold")] == [
        1,
        1,
        1,
    ]
    assert {row.path for row in result.issues if row.label_issue} == set(easy.flips)


@pytest.mark.parametrize("counts", [{"red": 1}, {"red": 12}, {"red": 2, "blue": 2}])
def test_too_little_to_judge(counts, tiny, kit, tmp_path):
    result = audit(kit.fill(tmp_path / "photos", counts), tmp_path / "out", **tiny)
    assert result.noise_rate is None
    assert [row.label_issue for row in result.issues] == [False] * sum(counts.values())
    assert "No label is judged" in result.warnings[0]
    assert ("only dark and blank" in result.warnings[-1]) == (sum(counts.values()) < 10)


def test_labels_that_mean_nothing_are_called_out(easy, tiny, tmp_path):
    paths = sorted(path.relative_to(easy.root) for path in easy.root.glob("*/*.png"))
    labels = np.random.default_rng(0).integers(3, size=len(paths))
    (tmp_path / "l.csv").write_text("path,label\n" + "".join(f"{p},{n}\n" for p, n in zip(paths, labels, strict=True)))
    assert "cannot tell the classes apart" in audit(easy.root, tmp_path, labels=tmp_path / "l.csv", **tiny).warnings[0]


def test_duplicates_point_to_their_original_and_do_not_vouch(photos, tiny, tmp_path):
    for number in range(12):
        shutil.copy(photos / "red/a.png", photos / f"red/a copy {number}.png")
    shutil.copy(photos / "green/03.png", photos / "blue/stray copy.png")
    with Image.open(photos / "red/04.png") as image:
        image.resize((30, 30)).save(photos / "red/small.jpg", quality=70)
    rows = by_path(audit(photos, tmp_path / "out", **tiny))
    copies = {f"red/a copy {number}.png": "red/a.png" for number in range(12)}
    copies |= {"blue/stray copy.png": "green/03.png", "red/small.jpg": "red/04.png"}
    assert {path: row.duplicate_of for path, row in rows.items() if row.duplicate_of} == copies
    assert {rows[f"red/a copy {number}.png"].suggested_label for number in range(12)} == {"blue"}
    assert (rows["blue/stray copy.png"].suggested_label, rows["green/03.png"].label_issue) == ("green", False)


def test_bad_images_are_named_and_unusual_products_are_not(tiny, kit, tmp_path):
    root = kit.fill(tmp_path / "photos", {"red": 12, "blue": 12}, side=240)
    kit.draw("red", 90, 240).filter(ImageFilter.GaussianBlur(6)).save(root / "red/blurred.png")
    kit.draw("red", 91, 240).point(lambda level: level // 14).save(root / "red/dark.png")
    kit.draw("red", 92, 240).point(lambda level: 115 + level // 14).save(root / "red/low contrast.png")
    Image.new("RGB", (240, 240), "white").save(root / "red/blank.png")
    products = {"pure": ((0, 0, 255), (0, 0, 215)), "pale": ((250, 250, 250), (236, 234, 228))}
    products |= {"two blues": ((0, 0, 255), (0, 20, 225)), "beige": ((225, 222, 215), (205, 200, 195))}
    for name, (ground, ink) in products.items():
        image = Image.new("RGB", (2048, 2048), ground)
        ImageDraw.Draw(image).ellipse((500, 400, 1500, 1700), fill=ink)
        image.save(root / f"blue/{name}.jpg", quality=92)
    problems = {row.path: row.image_problem for row in audit(root, tmp_path / "out", **tiny).issues if row.image_issue}
    for name in products:  # A plain oval is rightly unlike the boxes in this folder.
        assert problems.pop(f"blue/{name}.jpg", "") in ("", "off topic")
    assert problems == {f"red/{name}.png": name for name in ("blurred", "dark", "low contrast", "blank")}


def test_a_saved_list_equals_a_clean_one(easy, tiny, tmp_path):
    names = {"red": "007", "green": "NA", "blue": "bleu foncé"}
    pairs = [(f"{path.parent.name}/{path.name}", names[path.parent.name]) for path in easy.root.glob("*/*.png")]
    (tmp_path / "clean.csv").write_text("path,label\n" + "".join(f"{p},{n}\n" for p, n in pairs), encoding="utf-8")
    rows = "".join(f"{label};{path}\r\n;\r\n".replace("/", "\\") for path, label in reversed(pairs))
    (tmp_path / "saved.csv").write_bytes(f"My photos\r\n\r\nLABEL;Path\r\n{rows}".encode("utf-16"))
    for name in ("clean", "saved"):
        result = audit(easy.root, tmp_path / name, labels=tmp_path / f"{name}.csv", **tiny)
        assert {row.label for row in result.issues} == set(names.values())
    assert (tmp_path / "clean/issues.csv").read_bytes() == (tmp_path / "saved/issues.csv").read_bytes()


def test_decisions_are_applied(easy, tiny, tmp_path):
    file = tmp_path / "decisions.csv"
    file.write_text("path,decision,label\nred/a.png,relabel,blue\nred/b.png,keep\ngreen/c.png,drop\nold.png,drop\n")
    result = audit(easy.root, tmp_path, decisions=file, **tiny)
    rows = by_path(result)
    assert {path for path, row in rows.items() if row.label_issue} == {"blue/d.png", "blue/e.png"}
    assert (rows["red/a.png"].label, rows["red/b.png"].suggested_label) == ("blue", "red")
    assert result.rejected == [("green/c.png", "you decided to drop it")] and "green/c.png" not in rows
    assert "'old.png'" in result.warnings[0]
    file.write_text("path,decision\nelsewhere/a.png,keep\n")
    with pytest.raises(NoisylabError, match="none of the labelled images"):
        audit(easy.root, tmp_path, decisions=file, **tiny)


def test_results_inside_the_image_folder_are_not_audited(photos, tiny):
    first, second = (audit(photos, photos / "audit", **tiny) for _ in range(2))
    assert (second.issues, second.rejected, second.warnings) == (first.issues, [], [])


def test_an_input_is_never_overwritten(easy, tiny, tmp_path):
    audit(easy.root, tmp_path, **tiny)
    with pytest.raises(NoisylabError, match=r"issues\.csv would be overwritten"):
        audit(easy.root, tmp_path, labels=tmp_path / "issues.csv", **tiny)


def test_a_folder_has_one_writer(easy, tiny, tmp_path):
    with FileLock(tmp_path / ".noisylab-lock"), pytest.raises(NoisylabError, match="another noisylab command"):
        audit(easy.root, tmp_path, **tiny)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": "resnet18.a1_in1", "weights": None}, "Did you mean 'resnet18.a1_in1k'"),
        ({"backbone": "mine.safetensors"}, "as --weights"),
        ({"backbone": "test_convnext"}, "does not fit"),
        ({"weights": "absent.safetensors"}, "does not exist"),
        ({"backbone": None}, "--weights needs --backbone"),
        ({"image_size": 0}, "between 16 and"),
        ({"review": -1}, "review must be 0 or more"),
    ],
)
def test_bad_settings(change, message, easy, tiny, tmp_path):
    with pytest.raises(NoisylabError, match=message):
        audit(easy.root, tmp_path, **tiny | change)


def test_bad_places(easy, tiny, tmp_path):
    (tmp_path / "junk/a").mkdir(parents=True)
    file = tmp_path / "junk/a/x.jpg"
    file.write_text("<html>")
    with pytest.raises(NoisylabError, match=r"no image .* can be used.*HTML"):
        audit(tmp_path / "junk", tmp_path / "out", **tiny)
    with pytest.raises(NoisylabError, match="as the output folder"):
        audit(easy.root, file, **tiny)
    with pytest.raises(NoisylabError, match="cannot make the cache folder"):
        audit(easy.root, tmp_path / "out", **tiny | {"cache": file})


def test_a_damaged_or_newer_cache_is_named(easy, tiny, tmp_path):
    tiny, path = tiny | {"cache": tmp_path}, tmp_path / "photos.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(NoisylabError, match="format 99"):
        audit(easy.root, tmp_path / "out", **tiny)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(NoisylabError, match=r"photos\.sqlite is damaged.*Delete it"):
        audit(easy.root, tmp_path / "out", **tiny)


def test_a_failed_audit_never_mixes_its_files_with_an_earlier_ones(photos, tiny, tmp_path, monkeypatch):
    def files():
        return {path.name: path.read_bytes() for path in out.glob("[!.]*")}

    def interrupt(*_):
        raise KeyboardInterrupt

    out = tmp_path / "out"
    audit(photos, out, **tiny)
    before = files()
    (photos / "red/empty.jpg").touch()
    (tmp_path / "list.csv").write_text("path,label\nred/empty.jpg,red\n")
    with pytest.raises(NoisylabError, match="can be used"):
        audit(photos, out, **tiny, labels=tmp_path / "list.csv")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(auditing, "judge_splits", interrupt)
        audit(photos, out, **tiny)
    assert files() == before
    monkeypatch.setattr(auditing, "render_page", interrupt)
    with pytest.raises(KeyboardInterrupt):
        audit(photos, out, **tiny)
    assert files() == before


def test_the_features_come_back_in_the_order_of_the_findings(photos, tiny, tmp_path):
    shutil.copy(photos / "red/00.png", photos / "blue/copy.png")
    result = audit(photos, tmp_path / "out", **tiny)
    features = {row.path: tuple(values) for row, values in zip(result.issues, result.features, strict=True)}
    assert features["red/00.png"] == features["blue/copy.png"] and len(set(features.values())) == 95
    assert result.noise_interval[0] < 6 / 96 < result.noise_interval[1] < 0.15


def test_a_class_that_shows_only_at_the_ends_of_a_wide_picture_is_seen(tiny, kit, tmp_path):
    for colour in ("blue", "red"):
        (tmp_path / "photos" / colour).mkdir(parents=True)
        for number in range(20):
            parts = (kit.draw(own, number + 50 * at) for at, own in enumerate([colour, *["green"] * 4, colour]))
            wide = Image.fromarray(np.hstack([np.asarray(part) for part in parts]))
            wide.save(tmp_path / "photos" / ("blue" if number == 0 else colour) / f"{colour}{number}.png")
    result = audit(tmp_path / "photos", tmp_path / "out", **tiny)
    assert [row.path for row in result.issues if row.label_score < 0.9] == ["blue/red0.png"]


@pytest.mark.slow
def test_turned_copies_do_not_vouch_for_a_wrong_label(photos, easy, tiny, tmp_path):
    for path in sorted(photos.glob("*/*.png")):
        with Image.open(path) as image:
            for angle in (90, 180, 270):
                image.rotate(angle).save(path.with_name(f"{path.stem}-{angle}.png"))
    rows = audit(photos, tmp_path / "out", **tiny).issues
    assert sum(not row.duplicate_of for row in rows) == 95
    flagged = [row.path.removesuffix(".png").split("-")[0] + ".png" for row in rows if row.label_issue]
    assert sorted(flagged) == sorted([*easy.flips] * 4)
    assert not any(row.duplicate_of for row in audit(photos, tmp_path / "out", **tiny, mirror=False).issues)


def test_no_count_of_copies_vouches_for_a_wrong_label(photos, tiny, tmp_path):
    with Image.open(photos / "red/a.png") as image:
        for side in range(50, 125):
            image.resize((side, side)).save(photos / f"red/a-{side}.png")
    rows = audit(photos, tmp_path / "out", **tiny).issues
    assert [row.suggested_label for row in rows if row.path.startswith("red/a")] == ["blue"] * 76


def test_the_sound_one_of_two_copies_is_the_original(tiny, kit, tmp_path):
    root = kit.fill(tmp_path / "photos", {"red": 20, "blue": 20}, side=128)
    kit.draw("red", 0, 128).resize((448, 448)).save(root / "red/larger.png")
    row = by_path(audit(root, tmp_path / "out", **tiny))["red/larger.png"]
    assert (row.image_problem, row.duplicate_of) == ("blurred", "red/00.png")


def test_a_relabel_clears_a_blur_only_if_told_to(photos, tiny, kit, tmp_path):
    for number in range(3):
        kit.draw("blue", 70 + number).filter(ImageFilter.GaussianBlur(2)).save(photos / f"red/soft{number}.png")
    rows = "red/soft0.png,relabel,blue,\nred/soft1.png,relabel,blue,keep\nred/soft2.png,keep,,\n"
    (tmp_path / "d.csv").write_text(f"path,decision,label,damage\n{rows}")
    found = by_path(audit(photos, tmp_path / "out", decisions=tmp_path / "d.csv", **tiny))
    verdicts = [(found[f"red/soft{n}.png"].label_issue, found[f"red/soft{n}.png"].image_problem) for n in range(3)]
    assert verdicts == [(False, "blurred"), (False, ""), (False, "")]


@pytest.mark.parametrize("flat", [True, False])
def test_without_labels_damage_and_copies_are_still_found(flat, tiny, kit, tmp_path):
    root = kit.fill(tmp_path / "photos", {"red": 40})
    kit.draw("red", 90).filter(ImageFilter.GaussianBlur(2)).save(root / "red/soft.png")
    shutil.copy(root / "red/00.png", root / "red/a copy.png")
    result = audit(root / "red" if flat else root, tmp_path / "out", **tiny, unlabelled=not flat)
    assert {Path(row.path).name: row.image_problem for row in result.issues if row.image_issue} == {
        "soft.png": "blurred"
    }
    assert [Path(row.path).name for row in result.issues if row.duplicate_of] == ["a copy.png"]
    assert {(row.label, row.label_issue) for row in result.issues} == {("", False)} and result.noise_rate is None
    assert len(result.warnings) == 1 and "no labels" in result.warnings[0]


@pytest.mark.parametrize("side", [96, 400, 2400])
def test_a_sharp_pale_product_is_sound_at_any_size_and_its_blurred_copy_is_not(side, tiny, kit, tmp_path):
    root = kit.fill(tmp_path / "photos", {"red": 12, "blue": 12}, side=240)
    product = Image.new("RGB", (2400, 2400), (250, 250, 250))
    ImageDraw.Draw(product).rounded_rectangle((700, 400, 1700, 2000), 200, fill=(232, 230, 224))
    product = product.resize((side, side), Image.Resampling.LANCZOS)
    product.save(root / "red/sharp.jpg", quality=92)
    product.filter(ImageFilter.GaussianBlur(side / 60)).save(root / "red/soft.jpg", quality=92)
    found = by_path(audit(root, tmp_path / "out", **tiny))
    assert found["red/sharp.jpg"].image_problem in ("", "off topic")
    assert found["red/soft.jpg"].image_problem == "blurred"
