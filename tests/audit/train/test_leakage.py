"""One rule keeps the splits apart, so each case runs through both `train` and `kind: folder`."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from noisylab.audit.api import audit, clean, train
from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import list_labelled
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.train.samples import split_samples
from noisylab.audit.train.suspects import Screening
from noisylab.datasets.source import Location
from noisylab.datasets.user import folder
from noisylab.datasets.user.leakage import RANKS, find_leaks, pair_up
from noisylab.errors import NoisylabError
from noisylab.training.data.hold_out import hold_out
from noisylab.utils.progress import Reporter


class Photos:
    """Of each colour, images 0 to 3 are for training, 4 and 5 for validation, and 6 and 7 for testing."""

    def __init__(self, place, kit, tiny):
        self.place, self.root, self.tiny = place, kit.fill(place / "photos", {"red": 8, "blue": 8}), tiny
        roles = ["train"] * 4 + ["validation"] * 2 + ["test"] * 2
        self.roles = {f"{colour}/{n:02d}.png": role for colour in ("red", "blue") for n, role in enumerate(roles)}
        self.groups, self.test_list = {}, None

    def copy(self, original, path, role, side=None):
        with Image.open(self.root / original) as image:
            image.resize((side or image.width,) * 2).save(self.root / path)
        self.roles[path] = role

    def write(self, name, paths, columns):
        cells = {"group": lambda path: self.groups.get(path, ""), "split": self.roles.get}
        rows = [[path, path.partition("/")[0], *(cells[column](path) for column in columns)] for path in paths]
        (self.place / name).write_text("\n".join(map(",".join, [["path", "label", *columns], *rows])))
        return self.place / name

    def labels(self):
        return self.write("list.csv", self.roles, ["group"] + ["split"] * (self.test_list is None))

    def location(self):
        paths = {"path": self.root, "labels": self.labels()}
        return Location(paths | ({"test_labels": self.test_list} if self.test_list else {}), self.place, self.place)

    def in_table(self):
        dataset = folder.read("mine", self.location())
        sides = {path: role for role, split in dataset.splits.items() for path in split.origins}
        return sides, dict(dataset.rejected), dataset.warnings

    def in_train(self):
        backbone = (self.tiny[name] for name in ("backbone", "weights", "image_size", "cache"))
        inputs, reporter = Inputs(self.root, self.labels(), None, *backbone), Reporter(quiet=True)
        with open_scanner(inputs, reporter) as scanner:
            labelled = list_labelled(replace(inputs, test_labels=self.test_list), self.place / "out", reporter)
            splits = split_samples(labelled, scanner, 0, True, Screening(keep_suspects=True))
        sides = {path: role for role, part in {"train": splits.train, **splits.held}.items() for path in part.paths}
        return sides, dict(splits.rejected), reporter.warnings


@pytest.fixture
def data(tmp_path, kit, tiny):
    return Photos(tmp_path, kit, tiny)


both = pytest.mark.parametrize("way", [Photos.in_table, Photos.in_train])


@both
def test_copies_and_groups_leave_the_less_strict_split(way, data):
    data.copy("red/06.png", "red/exact.png", "train")
    data.copy("red/07.png", "blue/mislabelled.jpg", "train", 40)
    data.copy("blue/06.png", "blue/small.jpg", "validation", 36)
    data.copy("red/04.png", "red/large.png", "train", 70)
    data.copy("blue/07.png", "blue/twice.png", "test")
    data.groups = dict.fromkeys(["red/00.png", "red/05.png", "red/06.png"], "Ann")
    data.groups |= {"blue/00.png": "Bo", "blue/04.png": "Bo", "blue/01.png": "Cy", "blue/02.png": "Cy"}
    sides, rejected, warnings = way(data)
    assert rejected == {
        "red/exact.png": "it is a duplicate of a test image, 'red/06.png'",
        "blue/mislabelled.jpg": "it is a duplicate of a test image, 'red/07.png'",
        "blue/small.jpg": "it is a duplicate of a test image, 'blue/06.png'",
        "red/large.png": "it is a duplicate of a validation image, 'red/04.png'",
        "red/00.png": "it is in the group 'Ann' with a test image, 'red/06.png'",
        "red/05.png": "it is in the group 'Ann' with a test image, 'red/06.png'",
        "blue/00.png": "it is in the group 'Bo' with a validation image, 'blue/04.png'",
    }
    assert sides == {path: role for path, role in data.roles.items() if path not in rejected}
    assert "Duplicates of test images are left out of validation (1): 'blue/small.jpg'." in warnings


@both
@pytest.mark.parametrize("groups_in_test_list", [True, False])
def test_a_test_list_keeps_its_groups_out_whichever_list_names_them(way, groups_in_test_list, data):
    data.groups = {"red/00.png": "Ann", "red/06.png": "Ann"}
    data.test_list = data.write("test.csv", ["red/06.png", "blue/06.png"], ["group"] * groups_in_test_list)
    if groups_in_test_list:
        del data.roles["red/06.png"]
    assert way(data)[1] == {"red/00.png": "it is in the group 'Ann' with a test image, 'red/06.png'"}


@both
@pytest.mark.parametrize("two_lists", [False, True])
def test_a_group_is_one_group_however_its_accents_and_spaces_are_stored(way, two_lists, data):
    data.groups = {"red/00.png": "Jos\u00e9 1", "red/06.png": "Jose\u0301\u00a0 1"}
    if two_lists:
        data.test_list = data.write("test.csv", ["red/06.png", "blue/06.png"], ["group"])
        del data.roles["red/06.png"]
    assert list(way(data)[1]) == ["red/00.png"]


@both
@pytest.mark.parametrize(("number", "role"), [(4, "validation"), (6, "test")])
def test_a_misspelt_held_out_class_stops(way, number, role, data):
    labels = data.labels()
    labels.write_text(labels.read_text().replace(f"blue/0{number}.png,blue", f"blue/0{number}.png,Blue"))
    data.labels = lambda: labels
    with pytest.raises(NoisylabError, match=f"the {role} set has the class 'Blue'.*training class 'blue'"):
        way(data)


@both
@pytest.mark.parametrize("two_lists", [False, True])
@pytest.mark.parametrize("rows", [[""], ["red", "blue"]], ids=["blank", "two labels"])
def test_a_test_row_without_a_usable_label_keeps_its_copies_and_group_out(way, two_lists, rows, data):
    data.copy("red/06.png", "red/copy.jpg", "train", 40)
    data.groups = {"red/00.png": "Ann"}
    del data.roles["red/06.png"]
    if two_lists:
        data.test_list = data.write("test.csv", ["red/07.png", "blue/06.png"], ["group"])
    labels = data.labels()
    data.labels, file = lambda: labels, data.test_list or labels
    file.write_text(file.read_text() + "".join(f"\nred/06.png,{one},Ann" + ",test" * (not two_lists) for one in rows))
    sides, rejected, _ = way(data)
    assert "label" in rejected.pop("red/06.png") and "red/06.png" not in sides
    assert rejected == {
        "red/copy.jpg": "it is a duplicate of a test image, 'red/06.png'",
        "red/00.png": "it is in the group 'Ann' with a test image, 'red/06.png'",
    }


@both
def test_a_test_row_without_a_label_is_not_trained_on(way, data):
    data.test_list = data.write("test.csv", ["red/06.png"], [])
    data.test_list.write_text(data.test_list.read_text() + "\nblue/06.png,")
    assert "blue/06.png" not in way(data)[0]


@both
@pytest.mark.parametrize(
    ("prefix", "message"), [("red", "is left in the classes 'red', since"), ("", "is left, since")]
)
def test_an_emptied_class_is_an_error(way, prefix, message, data):
    data.groups = {path: "all" for path in data.roles if path.startswith(prefix)}
    with pytest.raises(NoisylabError, match=f"no training image {message}.* in the group 'all'"):
        way(data)


@both
def test_frames_of_a_fixed_camera_stay(way, data, kit):
    view, rng = np.asarray(kit.draw("red", 50)), np.random.default_rng(0)
    for number in range(14):
        Image.fromarray(rng.normal(view, 2).clip(0, 255).astype("u1")).save(data.root / f"red/frame{number}.png")
        data.roles[f"red/frame{number}.png"] = "train" if number > 2 else "test"
    assert way(data)[:2] == (data.roles, {})


def test_train_also_leaves_out_a_mirrored_copy(data):
    ImageOps.mirror(Image.open(data.root / "red/06.png")).save(data.root / "red/00.png")
    assert list(data.in_train()[1]) == ["red/00.png"]


def test_a_tables_hold_out_divides_no_copies_and_no_group(data):
    data.roles = {path: role.replace("validation", "train") for path, role in data.roles.items()}
    data.copy("red/00.png", "red/small.jpg", "train", 40)
    data.groups = {"red/small.jpg": "Ann", "blue/01.png": "Ann"}
    split, seen = folder.read("mine", data.location()).splits["train"], set()
    for seed in range(8):
        held = {split.origins[row] for row in hold_out(len(split.labels), 0.4, seed, split.facts["groups"])[1]}
        seen.add(len(held & {"red/00.png", "red/small.jpg", "blue/01.png"}))
    assert seen == {0, 3}


def test_only_a_leak_changes_a_datasets_digest(data, monkeypatch):
    def changed():
        digest = folder.content("mine", data.location()).digest
        with monkeypatch.context() as patch:
            patch.setattr(folder, "_find_leaks", lambda *_: ([], []))
            return digest != folder.content("mine", data.location()).digest

    data.copy("red/00.png", "red/again.png", "train")  # Harmless, since the user has a validation set.
    data.copy("red/06.png", "red/twice.png", "test")
    for path, role in (("red/empty.png", "train"), ("blue/empty.png", "test")):
        (data.root / path).touch()
        data.roles[path] = role
    assert not changed()
    data.copy("red/06.png", "red/leak.png", "train")
    assert changed()


def test_train_holds_out_its_own_validation_set_if_the_users_is_the_test_set_again(photos, tiny, kit, tmp_path):
    root = tmp_path / "divided"
    shutil.copytree(photos, root / "train")
    for role in ("test", "val"):
        (root / role / "red").mkdir(parents=True)
        kit.draw("red", 300).save(root / role / "red/0.png")
    train(root, tmp_path / "m", **tiny, method="ce", epochs=1)
    held = {row["path"] for row in kit.read_csv(tmp_path / "m/split.csv") if row["split"] == "validation"}
    assert held and all(path.startswith("train/") for path in held)


def test_a_cleaned_set_has_no_group_in_two_splits(data, tiny, tmp_path):
    data.groups = {"red/00.png": "Ann", "red/06.png": "Ann"}
    audit(data.root, tmp_path / "audit", labels=data.labels(), **tiny)
    result = clean(tmp_path / "audit", tmp_path / "cleaned", keep_suspects=True, quiet=True)
    assert result.left_out == [("red/00.png", "it is in the group 'Ann' with a test image, 'red/06.png'")]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_images_with_a_relative_in_a_stricter_split_are_left_out(seed):
    rng, paths = np.random.default_rng(seed), [str(number) for number in range(30)]
    roles = dict(zip(paths, rng.choice(list(RANKS), 30).tolist(), strict=True)) | {"safe": "train"}
    pictures, groups = ({path: str(rng.integers(25)) for path in paths} for _ in range(2))
    leaks = find_leaks(roles, dict.fromkeys(roles, "a"), pair_up(pictures, roles), groups)
    assert {leak.path for leak in leaks} == {
        path
        for path in paths
        for other in paths
        if RANKS[roles[other]] < RANKS[roles[path]]
        and (pictures[path] == pictures[other] or groups[path] == groups[other])
    }
