"""The commands of the tutorial on photos work as written, here on drawn photos and with a tiny backbone."""

import json
import re
import shlex
from pathlib import Path

import pytest
from photo_fixtures import draw, fill, read_csv, tiny  # noqa: F401
from typer.testing import CliRunner

from noisylab.cli import app

PAGE = (Path(__file__).parents[2] / "docs" / "tutorials" / "photos.md").read_text("utf-8")
COLOURS = {"daisy": "gold", "roses": "red", "tulips": "blue"}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def closing_lines(output):
    """The lines that tell the reader which files to open, without their numbers."""
    return [re.sub(r"\d+", "", line) for line in output.splitlines() if line.startswith(("Open ", "Wrote "))]


def table(block):
    header, *rows = (line.split(",") for line in block.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.slow
def test_the_commands_lead_from_photos_to_a_model(tiny, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOISYLAB_CACHE", str(tiny["cache"]))
    issues, decisions, predictions = blocks("csv")
    fill(Path("photos"), dict.fromkeys(COLOURS.items(), 25))
    Path("decisions.csv").write_text(decisions, "utf-8")
    decided = {row["decision"]: row for row in table(decisions)}
    for seed, row in enumerate(decided.values(), 100):
        photo = draw(COLOURS[row["label"] or Path(row["path"]).parent.name], seed)
        photo.save(Path("photos", row["path"]), quality=100, subsampling=0)  # Or it is damaged, compared with the PNGs.
    Path("new").mkdir()
    for name, colour in COLOURS.items():
        Path("test", name).mkdir(parents=True)
        for seed in range(200, 204):
            draw(colour, seed).save(f"test/{name}/{seed}.png")
        draw(colour, 300).save(f"new/{name}.png")

    backbone = ["--backbone", tiny["backbone"], "--weights", str(tiny["weights"]), "--image-size", "32"]
    steps = re.findall(r"^```sh\nnoisylab (.*)\n```\n\n```text\n([^\0]*?)^```", PAGE, re.MULTILINE)
    assert [command.split()[0] for command, _ in steps] == ["audit", "clean", "train", "evaluate", "predict", "export"]
    assert len(steps) == len(blocks("sh"))
    for command, shown in steps:
        words = shlex.split(command)
        result = CliRunner().invoke(app, words + backbone * (words[0] in ("audit", "train")), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert closing_lines(result.stdout) == closing_lines(shown) != []

    assert list(read_csv(Path("audit/issues.csv"))[0]) == list(table(issues)[0])
    cleaned = {row["path"]: row["label"] for row in read_csv(Path("clean.csv"))}
    assert cleaned[decided["relabel"]["path"]] == decided["relabel"]["label"]
    assert decided["keep"]["path"] in cleaned and decided["drop"]["path"] not in cleaned
    assert json.loads(Path("evaluation/metrics.json").read_text("utf-8"))["accuracy"] > 0.9
    predicted = read_csv(Path("predictions.csv"))
    assert list(predicted[0]) == list(table(predictions)[0])
    assert {row["path"]: row["label"] for row in predicted} == {f"{name}.png": name for name in COLOURS}
    named = re.findall(r"`((?:audit|model|evaluation)/[\w.]+|model\.onnx|clean\.[\w.]+)`", PAGE)
    assert named and [name for name in named if not Path(name).is_file()] == []
