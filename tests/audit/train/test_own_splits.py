import shutil

import pytest

from noisylab.audit.api import audit, train


@pytest.fixture
def divided(kit, tmp_path):
    for split, first, count in (("training_set", 0, 20), ("val", 20, 4), ("test", 30, 6)):
        for colour in ("red", "blue"):
            (folder := tmp_path / "photos" / split / colour).mkdir(parents=True)
            for number in range(first, first + count):
                kit.draw(colour, number).save(folder / f"{number}.png")
    for held in ("val/red/20.png", "test/blue/30.png"):
        shutil.copy(tmp_path / "photos" / held, tmp_path / "photos/training_set" / held.partition("/")[2])
    return tmp_path / "photos"


def test_train_follows_the_splits_and_learns_no_copy_of_a_held_out_photo(divided, tiny, kit, tmp_path):
    result = train(divided, tmp_path / "model", use_suspects=True, epochs=2, compare=False, **tiny)
    assert (result.classes, result.images) == (
        ["blue", "red"],
        {"train": 40, "suspect": 0, "validation": 8, "test": 12},
    )
    sides = {(row["path"].partition("/")[0], row["split"]) for row in kit.read_csv(tmp_path / "model/split.csv")}
    assert sides == {("training_set", "train"), ("val", "validation"), ("test", "test")}


def test_the_audit_reports_copies_across_splits(divided, tiny, kit, tmp_path):
    result = audit(divided, tmp_path / "audit", **tiny)
    assert [list(row.values()) for row in kit.read_csv(tmp_path / "audit/across_splits.csv")] == [
        ["training_set/blue/30.png", "train", "test/blue/30.png", "test"],
        ["training_set/red/20.png", "train", "val/red/20.png", "validation"],
    ]
    assert len(result.across_splits) == 2 and any("another split" in warning for warning in result.warnings)


def test_a_group_stays_on_one_side_and_true_labels_grade_the_audit(easy, tiny, kit, tmp_path):
    paths = sorted(file.relative_to(easy.root).as_posix() for file in easy.root.glob("*/*"))
    groups, labels = {path: path[-6:] for path in paths}, {path: path.partition("/")[0] for path in paths}
    rows = (f"{path},{labels[path]},{groups[path]},{easy.flips.get(path, labels[path])}\n" for path in paths)
    (tmp_path / "list.csv").write_text("path,label,group,true_label\n" + "".join(rows))
    given = tiny | {"labels": tmp_path / "list.csv"}
    train(easy.root, tmp_path / "model", epochs=1, compare=False, **given)
    sides = {(groups[row["path"]], row["split"] == "validation") for row in kit.read_csv(tmp_path / "model/split.csv")}
    assert len(sides) == len(set(groups.values())) and any(held for _, held in sides)
    truth = audit(easy.root, tmp_path / "audit", **given).against_truth
    assert truth == {"images": 95, "noise_rate": pytest.approx(5 / 95), "precision": 1, "recall": 1}
