"""A command replaces only what it wrote itself, and never an input or a file that the user has edited."""

import itertools
import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from noisylab.analysis import export as exporting
from noisylab.audit import api, auditing
from noisylab.audit.outcome import cleaning
from noisylab.audit.train import training
from noisylab.classifier import onnx_model, predicting
from noisylab.classifier.model import Origin, load_classifier
from noisylab.errors import NoisylabError
from noisylab.outputs import Output
from noisylab.recipe import Recipe
from noisylab.training.checkpoint import write_checkpoint
from noisylab.utils.progress import Reporter

FOREIGN, EDITED, INPUT = "did not write it", "has changed since", "it is an input"
IN_CLASS, FOLDER = "among the photos of the class 'red'", "never replaces a folder"
ONNX = b"\x08\x0a\x12\x08noisylab"


@pytest.fixture(scope="module")
def run(tiny):
    """Runs a command in the present folder. `export` gets stand-ins for its slow parts, which have their own tests."""
    models = itertools.count()

    def model_of_run(*_):
        model = exporting.load_classifier(Path("model"))
        model.card = model.card.model_copy(update={"origin": Origin(run="run", recipe=Recipe())})
        return model

    def run(command, out, **flags):
        if command == "audit":
            return api.audit("photos", out, **tiny | flags)
        if command == "train":
            return api.train("photos", out, **tiny | {"head_only": True, "epochs": 1, "method": "ce"} | flags)
        if command == "predict":
            return api.predict("model", "photos", out, quiet=True, **flags)
        if command == "clean":
            return api.clean("audit", out, images="photos", quiet=True, **flags)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(exporting, "model_of_run", model_of_run)
            patch.setattr(onnx_model, "onnx_bytes", lambda _: ONNX + bytes([next(models)]))
            return api.export("run", out, quiet=True)

    return run


@pytest.fixture(scope="module")
def original(run, kit, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("project")):
        kit.fill(Path("photos"), {"red": 4, "blue": 4})
        shutil.copy("photos/red/00.png", "photos/red/copy.png")
        Path("photos/red/empty.png").touch()
        put("run/spec.json")()
        outs = [("audit", "audit"), ("train", "model"), ("predict", "p.csv"), ("clean", "list.csv")]
        for command, out in [*outs, ("export", "winner"), ("export", "m.onnx")]:
            run(command, out)
        run("clean", "data", copy=True)
    return folder


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    """A copy of a folder with every kind of output, so each test also shows that the outputs survive a move."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "project"))


def snapshot():
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: content(path) for path in Path().rglob("*")}


def put(name, text="mine\n"):
    return lambda: (Path(name).parent.mkdir(parents=True, exist_ok=True), Path(name).write_text(text))


def change(name, old, new):
    def change():
        content = Path(name).read_bytes()
        assert old in content
        Path(name).write_bytes(content.replace(old, new))

    return change


def link(name, target):
    return lambda: Path(name).symlink_to(target)


def move(name, target):
    return lambda: Path(name).rename(target)


def without_receipts():
    """As releases 0.1.0 and 0.2.0 left their outputs."""
    for receipt in Path().rglob(".noisylab-*"):
        receipt.unlink()


BACKBONE = [put("net/config.json"), put("net/model.safetensors")]
OLDER_BACKBONE = [put("net/config.json"), put("net/pytorch_model.bin")]
LINKED_CLASS = [move("photos/red", "far"), link("photos/red", "../far")]
DECIDED = change("audit/issues.csv", b"image_certain\n", b"image_certain,decision\n")
RELABELLED = change("audit/issues.csv", b"red/01.png,red", b"red/01.png,blue")
OWN_LIST = put("data.csv", "path,label\nblue/00.png,blue\nred/00.png,red\n")
REFUSED = {
    "a label list": ([put("labels.csv", "path,label\nred/00.png,red\n")], "predict labels.csv", FOREIGN),
    "a list with confidences": ([put("l.csv", "path,label,confidence\na.png,red,0.9\n")], "predict l.csv", FOREIGN),
    "a side file of the user's": ([put("q.rejected.csv", "path,reason\na,b\n")], "predict q.csv", FOREIGN),
    "corrected predictions": ([change("p.csv", b"red/01.png,", b"red/1.png,")], "predict p.csv", EDITED),
    "an edited side file": ([change("p.rejected.csv", b"is empty", b"is lost")], "predict p.csv", EDITED),
    "predictions over an audit": ([], "predict audit/issues.csv", FOREIGN),
    "predictions over a cleaned list": ([], "predict list.csv", FOREIGN),
    "a link": ([link("q.csv", "p.csv")], "predict q.csv", "it is a link"),
    "a link to nothing": ([link("q.csv", "gone.csv")], "predict q.csv", "it is a link"),
    "a pipe": ([lambda: os.mkfifo("q.csv")], "predict q.csv", "not a regular file"),
    "training over a backbone": (BACKBONE, "train net", FOREIGN),
    "training over its own backbone": (BACKBONE, "train net backbone=./net", INPUT),
    "training over its own weights": ([], "train model weights=model/model.safetensors", INPUT),
    "training beside a backbone": (OLDER_BACKBONE, "train net", "would hide it"),
    "training over its own list": ([], "train model labels=model/split.csv", INPUT),
    "training over an audit": ([], "train audit", f"rejected.csv .*{FOREIGN}"),
    "training over an export": ([], "train winner", FOREIGN),
    "an edited split": ([change("model/split.csv", b",train", b",test")], "train model", EDITED),
    "renamed classes": ([change("model/model.json", b'"red"', b'"rot"')], "train model", EDITED),
    "a file named .checkpoints": ([put("new/.checkpoints")], "train new", "needs that name"),
    "exporting over a backbone": (BACKBONE, "export net", FOREIGN),
    "exporting beside a backbone": (OLDER_BACKBONE, "export net", "would hide it"),
    "exporting over a trained model": ([], "export model", FOREIGN),
    "a foreign ONNX file": ([put("n.onnx")], "export n.onnx", FOREIGN),
    "an edited ONNX file": ([change("m.onnx", ONNX, ONNX + b"mine")], "export m.onnx", EDITED),
    "a foreign page": ([put("new/report.html", "<!doctype html><title>Audit of 2025")], "audit new", FOREIGN),
    "a foreign audit.json": ([put("new/audit.json", '{"format": 1}')], "audit new", FOREIGN),
    "a foreign rejected.csv": ([put("new/rejected.csv", "path,reason\na,b\n")], "audit new", FOREIGN),
    "a file added under a reserved name": ([put("audit/across_splits.csv")], "audit audit", FOREIGN),
    "a folder in a file's place": ([put("new/issues.csv/mine")], "audit new", "it is a folder"),
    "decisions typed into issues.csv": ([DECIDED], "audit audit", EDITED),
    "an input by another name": ([link("l.csv", "audit/issues.csv")], "audit audit labels=l.csv", INPUT),
    "auditing over a model": ([], "audit model", f"rejected.csv .*{FOREIGN}"),
    "a list beside a cleaned folder": ([OWN_LIST], "clean data.csv", FOREIGN),
    "an edited cleaned list": ([change("list.csv", b",red", b",blue")], "clean list.csv", EDITED),
    "edited reasons": ([change("list.left_out.csv", b"duplicate of", b"twin of")], "clean list.csv", EDITED),
    "foreign reasons": ([put("new.left_out.csv")], "clean new", FOREIGN),
    "cleaning over its decisions": ([], "clean list.csv decisions=list.csv", INPUT),
    "cleaning over its audit": ([], "clean audit/rejected.csv", INPUT),
    "a file added to a cleaned folder": ([put("data/red/.notes")], "clean data copy=1", FOLDER),
    "a retouched copy": ([put("data/red/01.png")], "clean data copy=1", FOLDER),
    "a photo moved in a cleaned folder": ([move("data/red/01.png", "data/blue/x.png")], "clean data copy=1", FOLDER),
    "links in place of copies": ([], "clean data", FOLDER),
    "an audit in a class": ([], "audit photos/red/audit", IN_CLASS),
    "a class as the model's folder": ([], "train photos/red", IN_CLASS),
    "predictions in a class": ([], "predict photos/red/new/p.csv", IN_CLASS),
    "a cleaned list in a class": ([], "clean photos/red/list.csv", IN_CLASS),
    "a cleaned folder in a linked class": (LINKED_CLASS, "clean far/new", IN_CLASS),
    "a later release's receipt": ([put("audit/.noisylab-audit", '{"format": 2}')], "audit audit", "Upgrade noisylab"),
    "old: decisions in issues.csv": ([without_receipts, DECIDED], "audit audit", FOREIGN),
    "old: a label changed in issues.csv": ([without_receipts, RELABELLED], "audit audit", FOREIGN),
    "old: saved by a spreadsheet": ([without_receipts, change("p.csv", b"\n", b"\r\n")], "predict p.csv", FOREIGN),
    "old: renamed classes": ([without_receipts, change("model/model.json", b'"red"', b'"r"')], "train model", FOREIGN),
    "old: a list beside a cleaned folder": ([without_receipts, OWN_LIST], "clean data.csv", FOREIGN),
    "old: exporting over a trained model": ([without_receipts], "export model", FOREIGN),
    "old: training over an audit": ([without_receipts], "train audit", FOREIGN),
}


@pytest.mark.parametrize(("steps", "line", "message"), REFUSED.values(), ids=REFUSED)
def test_it_is_refused_before_the_work_and_nothing_changes(steps, line, message, project, run, monkeypatch):
    for step in steps:
        step()
    for module, work in [
        (auditing, "open_scanner"),
        (training, "open_scanner"),
        (predicting, "in_batches"),
        (cleaning, "_require_unchanged"),
        (exporting, "load_classifier"),
    ]:
        monkeypatch.setattr(module, work, lambda *_: pytest.fail("the work has begun"))
    before, (command, out, *flags) = snapshot(), line.split()
    with pytest.raises(NoisylabError, match=message):
        run(command, out, **dict(flag.split("=") for flag in flags))
    assert snapshot() == before


OUTPUTS = [
    ("audit", "audit", "audit/issues.csv", (auditing, "render_page")),
    ("train", "model", "model/split.csv", (training, "_results")),
    ("predict", "p.csv", "p.csv", (predicting, "require_some")),
    ("clean", "list.csv", "list.csv", (cleaning, "_list_text")),
    ("export", "winner", "winner/model.json", (exporting, "load_classifier")),
    ("export", "m.onnx", "m.onnx", (exporting, "load_classifier")),
]
each_output = pytest.mark.parametrize(("command", "out", "file", "work"), OUTPUTS, ids=[one[1] for one in OUTPUTS])


def change_the_inputs(run, command):
    """So that the command has something new to write."""
    Path("photos/blue/03.png").unlink()
    if command == "clean":
        run("audit", "audit")
    if command == "export":
        run("train", "model")


@each_output
def test_a_command_replaces_its_own_output(command, out, file, work, project, run):
    change_the_inputs(run, command)
    before = snapshot()
    run(command, out)
    assert Path(file).read_bytes() != before[Path(file)] and snapshot().keys() == before.keys()


@each_output
def test_an_edit_made_during_the_work_is_kept(command, out, file, work, project, run, monkeypatch):
    change_the_inputs(run, command)
    before, function = snapshot(), getattr(*work)
    monkeypatch.setattr(*work, lambda *given: (put(file)(), function(*given))[1])
    with pytest.raises(NoisylabError, match=f"{file} .*{EDITED}"):
        run(command, out)
    after = {path: content for path, content in snapshot().items() if ".checkpoints" not in path.parts}
    assert after == before | {Path(file): b"mine\n"}


@pytest.mark.parametrize(
    ("line", "edit", "copies"),
    [
        (
            "audit audit",
            change("audit/report.html", b"<h1>", b"<h1>Mine"),
            "audit.json issues.csv report.html summary.json",
        ),
        ("train model", change("model/split.csv", b",train", b",test"), "split.csv trained_on.json training.json"),
        ("predict p.csv", change("p.csv", b"red/01.png,", b"red/1.png,"), "p.csv"),
        ("clean list.csv", change("list.csv", b",red", b",blue"), "list.csv"),
        ("export m.onnx", change("m.onnx", ONNX, ONNX + b"mine"), "m.onnx"),
    ],
)
def test_an_earlier_releases_output_is_renewed_and_no_edit_is_lost(line, edit, copies, project, run):
    command, out = line.split()
    change_the_inputs(run, command)
    without_receipts()
    edit()
    before = snapshot()
    for _ in range(2):
        run(command, out)
    kept = {Path(str(path).replace(".earlier", "")): path.read_bytes() for path in Path().rglob("*.earlier.*")}
    assert sorted(path.name for path in kept) == copies.split()
    assert all(before[path] == content != path.read_bytes() for path, content in kept.items())


def test_a_copy_of_an_old_file_takes_a_free_name(project, run):
    without_receipts()
    put("p.earlier.csv")()
    old = Path("p.csv").read_bytes()
    run("predict", "p.csv", probabilities=True)
    assert (Path("p.earlier.csv").read_text(), Path("p.earlier2.csv").read_bytes()) == ("mine\n", old)


@pytest.mark.parametrize(
    ("steps", "lines"),
    [
        ([], ["clean audit/clean.csv", "clean audit/clean.csv keep_suspects=1"]),
        ([], ["clean data copy=1", "clean links", "clean links", "clean links.csv"]),
        ([put("data.left_out.csv", "")], ["clean data copy=1"]),
        ([lambda: Path("empty").mkdir(), link("new", "empty")], ["clean new"]),
        ([put("q.csv", "")], ["predict q.csv"]),
        ([DECIDED, move("audit/issues.csv", "audit/mine.csv")], ["audit audit"]),
        ([put("audit/.noisylab-audit", "{")], ["audit audit"]),
        ([link("shortcut", "audit")], ["audit shortcut", "audit audit"]),
        ([], ["predict photos/p.csv", "predict model/p.csv", "export model/model.onnx", "train model"]),
    ],
)
def test_what_loses_nothing_goes_ahead(steps, lines, project, run):
    for step in steps:
        step()
    for command, out, *flags in map(str.split, lines):
        run(command, out, **dict(flag.split("=") for flag in flags))
        assert any(Path(out).iterdir()) if Path(out).is_dir() else Path(out).read_bytes()


def test_the_users_hidden_files_stay(project, run):
    own = ["new/.lock", "new/.checkpoints/best.pt", "new/.checkpoints/0123456789abcdef", "new/.checkpoints/a/b"]
    for name in own:
        put(name)()
    write_checkpoint(Path("new/.checkpoints/fedcba9876543210"), {}, {})
    run("train", "new", method=None, compare=False)
    assert {Path(name).read_text() for name in own} == {"mine\n"}
    assert sorted(path.name for path in Path("new/.checkpoints").iterdir()) == ["0123456789abcdef", "a", "best.pt"]
    assert load_classifier(Path("new")).card.classes == ["blue", "red"]


def test_the_list_that_was_audited_is_an_input_also_after_a_move(project, run, monkeypatch):
    run("audit", "audit", labels="list.csv")
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    with pytest.raises(NoisylabError, match=INPUT):
        run("clean", "list.csv")


@pytest.mark.parametrize("receipts", [True, False])
def test_a_process_killed_at_any_step_leaves_a_folder_that_can_be_written(receipts, project, monkeypatch):
    """A kill runs no clean-up, so each state is copied as it stands after a rename."""
    names, replace, states = ["issues.csv", "rejected.csv", "report.html", "audit.json"], Path.replace, []
    if not receipts:
        without_receipts()
    old = Path("audit/issues.csv").read_bytes()

    def write(folder, text):
        Output("audit", folder, names, (), Reporter(quiet=True)).write(dict.fromkeys(names, text))

    with monkeypatch.context() as patch:
        patch.setattr(
            Path, "replace", lambda *given: (replace(*given), states.append(shutil.copytree("audit", f"{len(states)}")))
        )
        write(Path("audit"), "second")
    assert len(states) > 2 * len(names)
    for folder in map(Path, states):
        write(folder, "third")
        assert {(folder / name).read_text() for name in names} == {"third"}
        assert [path.read_bytes() for path in folder.glob("issues.earlier*")] == ([] if receipts else [old])
