import json
import shutil
from pathlib import Path

import pytest

from noisylab.audit.api import audit, clean
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError
from noisylab.utils.files import digest_file

DECIDED = "path,decision,label\nred/00.png,relabel,blue\nred/01.png,drop,\n"


@pytest.fixture(scope="module")
def original(tiny, kit, tmp_path_factory):
    """An audit of class folders, and one of a list with columns of its own and with decisions."""
    folder = tmp_path_factory.mktemp("stale")
    photos = kit.fill(folder / "photos", {"red": 4, "blue": 4})
    (photos / "red/empty.png").touch()
    rows = (f"{path},{label},train" for path, label in list_images(photos).by_path.items())
    (folder / "l.csv").write_text("\n".join(["shot,kind,split", *rows, ""]))
    (folder / "d.csv").write_text(DECIDED)
    audit(photos, folder / "plain", **tiny)
    columns = {"path_column": "shot", "label_column": "kind"}
    audit(photos, folder / "listed", labels=folder / "l.csv", decisions=folder / "d.csv", **columns, **tiny)
    return folder


@pytest.fixture(autouse=True)
def copied(original, tmp_path, monkeypatch):
    """The first project stays where it is, so each test also shows that `clean` looks at the copy's files."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "project"))


def run(audited, **options):
    return clean(audited, "out.csv", images="photos", keep_suspects=True, quiet=True, **options)


def edit(file, old, new):
    return lambda: Path(file).write_text(Path(file).read_text().replace(old, new))


def move(old, new):
    return lambda: Path(old).rename(new)


STALE = {
    "a label": ("listed", edit("l.csv", "02.png,red", "02.png,blue"), r"l\.csv has changed.*another label.*red/02"),
    "a split": ("listed", edit("l.csv", "02.png,red,train", "02.png,red,test"), "another split.*red/02"),
    "a row": ("listed", edit("l.csv", "red/02.png,red,train\n", ""), "No longer listed.*red/02"),
    "a column": ("listed", edit("l.csv", "kind", "sort"), r"l\.csv has changed.*no 'kind'"),
    "a decision": ("listed", edit("d.csv", "drop", "keep"), r"d\.csv has changed since the audit was given it"),
    "a new photo": ("plain", lambda: shutil.copy("photos/red/00.png", "photos/red/new.png"), "New photos.*red/new"),
    "a moved photo": ("plain", move("photos/red/00.png", "photos/blue/x.png"), "changed or gone.*red/00"),
    "a renamed class": ("plain", move("photos/red", "photos/rot"), "changed or gone.*red/00"),
    "a photo": ("plain", lambda: shutil.copy("photos/red/00.png", "photos/red/02.png"), "changed or gone.*red/02"),
    "a mended file": ("plain", lambda: shutil.copy("photos/red/00.png", "photos/red/empty.png"), "changed.*empty"),
}


@pytest.mark.parametrize(("audited", "change", "message"), STALE.values(), ids=STALE)
def test_stale_input_is_named_and_nothing_is_written(audited, change, message):
    change()
    with pytest.raises(NoisylabError, match=message):
        run(audited)
    assert not list(Path().glob("out*"))


def test_what_changes_nothing_is_not_stale():
    before = run("listed").labels
    assert before["red/00.png"] == "blue" and len(before) == 7
    for file in map(Path, ("l.csv", "d.csv")):
        file.write_text(file.read_text().replace(",", ";"), encoding="utf-8-sig", newline="\r\n")
    Path("photos/red/01.png").unlink()  # It was dropped.
    assert run("listed").labels == before


def test_the_file_that_is_given_is_the_whole_of_the_decisions():
    Path("d.csv").write_text("path,decision,label,format\n")
    undone, plain = run("listed", decisions="d.csv"), run("plain")
    assert (undone.labels, undone.left_out) == (plain.labels, plain.left_out)
    assert (undone.labels["red/00.png"], undone.labels["red/01.png"], undone.relabelled) == ("red", "red", 0)


def test_the_audits_decisions_are_not_used_once_their_file_is_gone(tiny):
    audit("photos", "plain", decisions="d.csv", **tiny)
    Path("d.csv").unlink()
    with pytest.raises(NoisylabError, match=r"d\.csv, which is gone"):
        run("plain")


def test_saved_decisions_that_are_not_applied_are_named(tiny):
    def unused(**options):
        return any("decisions.csv is not used" in one for one in run("plain", **options).warnings)

    saved = shutil.copy("d.csv", "plain/decisions.csv")
    assert unused() and not unused(decisions=saved)
    audit("photos", "plain", decisions=saved, **tiny)
    assert not unused()


def test_changed_votes_are_stale_even_if_the_majority_stays(tiny):
    labels = list_images(Path("photos")).by_path
    rows = (f"{path},{label},{name}" for path, label in labels.items() for name in "xyz")
    Path("v.csv").write_text("\n".join(["path,label,annotator", *rows]))
    audit("photos", "plain", labels="v.csv", **tiny)
    assert len(run("plain").labels) == 8
    edit("v.csv", "02.png,red,z", "02.png,blue,z")()
    with pytest.raises(NoisylabError, match=r"votes in .*v\.csv have changed"):
        run("plain")


def test_an_archive_gives_copies_and_goes_stale_too(tiny):
    def pack():
        shutil.make_archive("set", "zip", "photos")

    Path("photos/l.csv").write_text(Path("l.csv").read_text().replace("shot,kind", "path,label"))
    pack()
    audit("set.zip", "packed", labels="set.zip/l.csv", **tiny)
    assert len(clean("packed", "folder", keep_suspects=True, quiet=True).labels) == 8
    assert [file.is_symlink() for file in Path("folder").glob("*/*")] == [False] * 8
    edit("photos/l.csv", "02.png,red", "02.png,blue")()
    pack()
    with pytest.raises(NoisylabError, match=r"set\.zip.l\.csv has changed.*red/02"):
        clean("packed", "out.csv", quiet=True)


@pytest.fixture
def first_format():
    """An audit.json as 0.2.0 wrote it with the decisions above. It lacks the dropped photo."""
    Path("photos/red/empty.png").unlink()
    flags = {"red/02.png": ["blue", "", ""], "blue/01.png": ["", "blurry", ""], "blue/02.png": ["", "", "blue/03.png"]}
    photos = [
        [path, label, 1, digest_file(Path("photos", path)), *flags.get(path, [""] * 3), "", "", ""]
        for path, label in list_images(Path("photos")).by_path.items()
        if path != "red/01.png"
    ]
    stored = {"format": 1, "images": str(Path("photos").absolute()), "inputs": [str(Path("d.csv").absolute())]}
    stored |= {"classes": ["blue", "red"], "photos": photos, "rejected": [["red/01.png", "you decided to drop it"]]}
    stored["decisions"] = {"red/00.png": ["relabel", "blue", ""], "red/01.png": ["drop", "", ""]}
    Path("plain/audit.json").write_text(json.dumps(stored))


@pytest.mark.parametrize("decisions", [None, "d.csv"])
def test_an_audit_of_an_earlier_release_means_the_same(decisions, first_format):
    result = clean("plain", "out.csv", decisions=decisions, quiet=True)
    assert result.labels == {"blue/00.png": "blue", "blue/03.png": "blue", "red/00.png": "blue", "red/03.png": "red"}
    assert result.counts == {"dropped": 1, "suspect labels": 1, "suspect images": 1, "copies": 1}
    assert "earlier release" in result.warnings[0]


def test_such_an_audit_says_what_it_cannot_undo_and_goes_stale_too(first_format):
    Path("new.csv").write_text("path,decision\nred/01.png,drop\n")
    assert run("plain", decisions="new.csv").labels["red/00.png"] == "red"
    Path("new.csv").write_text("path,decision\n")
    with pytest.raises(NoisylabError, match=r"no longer drops 'red/01\.png'"):
        run("plain", decisions="new.csv")
    Path("d.csv").unlink()
    shutil.copy("photos/red/00.png", "photos/red/new.png")
    with pytest.raises(NoisylabError, match="New photos"):
        run("plain")
