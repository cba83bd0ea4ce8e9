from noisylab.audit.api import audit, clean, predict, train
from noisylab.datasets.user.listing import list_images

CLASSES = {"+ve": "red", "'-ve": "green", "'tis": "blue"}


def test_every_list_that_the_commands_write_gives_the_same_classes(tiny, kit, tmp_path):
    root = kit.fill(tmp_path / "photos", dict.fromkeys(CLASSES.items(), 6))
    given = list_images(root).by_path
    audit(root, tmp_path / "audit", **tiny)
    clean(tmp_path / "audit", tmp_path / "clean.csv", keep_suspects=True, quiet=True)
    options = {"labels": tmp_path / "clean.csv", "epochs": 1, "compare": False, "use_suspects": True}
    assert train(root, tmp_path / "model", **options, **tiny).classes == sorted(CLASSES)
    for name in ("audit/issues.csv", "clean.csv", "model/split.csv"):
        assert list_images(root, tmp_path / name).by_path == given
    rows = predict(tmp_path / "model", root, out=tmp_path / "predicted.csv", probabilities=True, quiet=True).rows
    assert list_images(root, tmp_path / "predicted.csv").by_path == {row.path: row.label for row in rows}
