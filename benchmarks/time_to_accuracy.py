"""How long one CPU core takes to reach 90 % on CIFAR-10: the `medium` preset beside the usual ResNet-18 script.

    python benchmarks/time_to_accuracy.py [FOLDER]

The usual script would take hours, so the time is the product of two measurements. The tables `ours_epochs` and
`usual_epochs` of docs/pixels/params.yaml give the shortest schedule with which each network ends at 90 %, and may train
on a GPU. This script times an epoch of each on one thread, in turns.
"""

import argparse
import csv
import tempfile
from pathlib import Path

from noisylab.pipeline.jobs.process import prepare_process

GOAL, IMAGES = 90.0, 50_000
TABLES = Path(__file__).resolve().parents[1] / "docs" / "pixels"
USUAL = {"network": "resnet18", "batch_size": 128}
REPEATS = 3


def fewest_epochs(table: Path) -> int:
    with table.open(newline="") as file:
        reached = [int(row["setting"]) for row in csv.DictReader(file) if float(row["last"] or 0) >= GOAL]
    if not reached:
        raise SystemExit(f"no schedule in {table} ends at {GOAL:g} %")
    return min(reached)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="?", type=Path, default=TABLES, help="the folder of the two tables")
    tables = parser.parse_args().tables
    epochs = {name: fewest_epochs(tables / f"{name}_epochs.csv") for name in ("ours", "usual")}
    with tempfile.TemporaryDirectory() as scratch:
        prepare_process(1, Path(scratch))
        from statistics import median

        import torch
        from speed.floor import Floor
        from speed.ours import RealJob
        from speed.timing import take_turns
        from speed.usual import UsualScript

        from noisylab.config.preset import load_preset
        from noisylab.training.device import describe

        recipes = {"ours": load_preset("medium").recipes["dual"] | {"epochs": 4, "lr": 0.01}, "usual": USUAL}
        samples, cpu = {"ours": 4096, "usual": 128}, torch.device("cpu")
        ours, usual = (
            RealJob(Path(scratch) / name, {"method": "ce", "recipe": recipe, "samples": samples[name]}, device="cpu")
            for name, recipe in recipes.items()
        )
        (floor := Floor(ours)).record()
        contenders = {"ours": ours.steady_trainer().train_epoch, "floor": floor.epoch}
        turns = take_turns(contenders | {"usual": UsualScript(usual, 0, cpu).epoch}, REPEATS, gpu=False)
    seconds = {name: median(times) for name, times in turns.items()}
    minutes = {name: epochs[name] * IMAGES * seconds[name] / samples[name] / 60 for name in epochs}
    print(describe(cpu))
    for name in epochs:
        print(
            f"{name:6} {epochs[name]} epochs at {samples[name] / seconds[name]:.0f} images/s: {minutes[name]:.0f} min"
        )
    sooner, share = minutes["usual"] / minutes["ours"], seconds["floor"] / seconds["ours"]
    print(f"{sooner:.1f} times as soon, at {share:.0%} of the floor")


if __name__ == "__main__":
    main()
