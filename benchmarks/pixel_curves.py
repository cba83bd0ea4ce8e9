"""Draw docs/pixels/curves.png: test accuracy by epoch, in the workspace that has trained docs/pixels/params.yaml.

python benchmarks/pixel_curves.py curves.png
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace
from noisylab.results.run import Run

PANELS = {
    "CIFAR-10, pair-0.45": ["pair"],
    "CIFAR-10, 0.6y": ["symmetric"],
    "CIFAR-100, 0.4y+0.3x": ["dual", "threshold"],
    "CIFAR-100, 0.4y+0.3x, no augmentation": ["memorising"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("picture", type=Path)
    picture, plan = parser.parse_args().picture, Plan(Workspace.here())
    figure = Figure((10, 7), layout="constrained")
    for axes, (title, tables) in zip(figure.subplots(2, 2).flat, PANELS.items(), strict=True):
        for cell in (cell for table in tables for cell in plan.table(table).cells):
            history = Run(plan.workspace.root / cell.runs[0].path).history
            label = " ".join([cell.method, *(f"{name}={value}" for name, value in cell.varied_settings.items())])
            axes.plot(range(1, len(history) + 1), [epoch["test"]["test"] for epoch in history], label=label)
        axes.set(title=title, xlabel="Epoch", ylabel="Test accuracy (%)")
        axes.locator_params(axis="x", integer=True)
        axes.legend(fontsize="small")
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main()
