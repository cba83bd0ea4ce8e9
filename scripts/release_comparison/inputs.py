"""What both sides read, written once with the release on PYTHONPATH: its miniatures, photos, and lists of its names.

python -m release_comparison.inputs OUT RELEASE
"""

import json
import runpy
import shutil
import sys
from pathlib import Path

from ruamel.yaml import YAML

from noisylab.noise.names import CORRUPTIONS, HUMAN_ENTRIES
from release_comparison.photos import write_photos


def main(out: Path, release: Path) -> None:
    miniatures = runpy.run_path(str(release / "tests/miniatures.py"))
    datasets = {name: miniatures["write_miniature"](name, out) for name in miniatures["NAMES"]}
    datasets["listed"] = datasets.pop("folder")
    write_photos(out)
    # A copy among the training images would give the dataset a new key, and then nothing could be compared.
    distinct = shutil.copytree(out / "photos", out / "distinct", ignore=shutil.ignore_patterns("copy.png"))
    datasets["class_folders"] = {"kind": "folder", "path": str(distinct), "test_labels": str(out / "test.csv")}
    (out / "datasets.json").write_text(json.dumps(datasets))

    (tables,) = release.glob("src/**/presets/tables.yaml")
    offered = {
        "corruptions": CORRUPTIONS,
        "human_sets": HUMAN_ENTRIES,
        "presets": sorted(preset.stem for preset in tables.parent.glob("*.yaml") if preset != tables),
        "tables": list(YAML(typ="safe").load(tables)),
    }
    (out / "offered.json").write_text(json.dumps(offered))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
