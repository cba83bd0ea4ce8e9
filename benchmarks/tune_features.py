"""How the values of the `features` preset are chosen: by accuracy on held-out noisy labels at seed 10.

    python benchmarks/tune_features.py recipes | METHOD... | methods > tuning.csv

Run it in a workspace that has CIFAR-10 and CIFAR-100, with their human labels. A candidate's score is its last
validation accuracy, as a mean over noises. The `cycle` recipe is the one with the best mean over a panel of methods,
one from each family, on both datasets. The `dual` recipe is the best for `ce`. Each method then has three candidates
for its own settings on each dataset, under the preset's recipe.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from itertools import product
from statistics import mean
from typing import Any, NamedTuple

from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace
from noisylab.results.run import Run

NOISES = {"dual": ["0.4y", "0.6y"], "cycle": ["0.4y", "pair-0.4"]}
HUMAN_NOISE = {"cifar10": "human-worst", "cifar100": "human-fine"}
DATASETS = {"dual": ["cifar100"], "cycle": ["cifar10", "cifar100"]}
PANELS = {"dual": ["ce"], "cycle": ["ce", "gce", "co_teaching", "forward", "ccr", "elr", "dividemix", "sop", "robust"]}
RECIPES = {
    "dual": list(product([(0.03, 1e-3), (0.03, 1e-2), (0.1, 1e-3)], [0.0, 0.5, 1.0])),
    "cycle": list(product([(0.03, 1e-3), (0.03, 1e-2), (0.1, 1e-3), (0.3, 1e-3)], [0.5, 1.0])),
}
"""((lr, weight_decay), feature_noise)"""


def each(name: str, *values: float, **fixed: Any) -> list[dict[str, Any]]:
    return [{name: value, **fixed} for value in values]


UNDER_BOTH = {
    "confidence_l": each("label_threshold", 0.01, 0.02, 0.05),
    "cores2": each("beta", 10, 2, 0.5),
    "dyr": each("warmup", 0.2, 0.4, 0.6),
    "m_dyr": each("alpha", 32, 1, 0.2),
}
METHODS = {
    "dual": UNDER_BOTH,
    "cycle": {
        **UNDER_BOTH,
        "ccr": each("matrix_lr", 0.03, 0.1, 0.3, matrix_optimizer="adam"),
        "t_for": each("matrix_lr", 0.03, 0.1, 0.3, matrix_optimizer="adam"),
        "t_both": each("matrix_lr", 0.03, 0.1, 0.3, matrix_optimizer="adam", backward_lr=1e-4),
        "t_back": each("backward_start", -2, -4.5, -9, matrix_lr=1e-4),
        "volminnet": each("matrix_lr", 0.01, 0.03, 0.1, matrix_optimizer="adam"),
        "forward": each("anchor_quantile", 1, 0.999, 0.995),
        "dual_t": each("anchor_quantile", 1, 0.999, 0.995),
        "t_revision": each("anchor_quantile", 1, 0.999, 0.995, revision_stage=0.2),
        "gce": each("q", 0.9, 0.7, 0.5),
        "sl": [{"ce_weight": a, "reverse_weight": b} for a, b in [(1, 1), (0.3, 1), (0.1, 1)]],
        "peer_loss": each("peer_weight", 0.95, 0.5, 0.1),
        "co_teaching_plus": each("disagreement_after", 0.1, 0.4, 0.8),
        "jocor": each("agreement_weight", 0.1, 0.5, 0.85),
        "dmi": each("lr", 1e-6, 1e-5, 1e-4, first_stage=0.5),
        "elr": each("target_weight", 7, 3, 1, target_momentum=0.7),
        "joint_opt": each("entropy_weight", 0.8, 0.4, 0.1, first_stage=1, window=0.15),
        "dividemix": [
            {"unlabelled_weight": weight, "alpha": alpha, "confidence_penalty": True}
            for weight, alpha in [(25, 4), (25, 0.5), (0, 0.5)]
        ],
        "ptd": each("revision_lr", 5e-7, 1e-5, 1e-4, first_stage=0.3, revision_stage=0.2),
        "cal": each("scale", 10, 2, 0.5, margin=1),
        "meidtm": each("matrix_lr", 0.005, 0.05, 0.5),
        "cleannet": each(
            "detector_lr", 3e-4, 1e-3, 3e-3, detector_optimizer="adam", first_stage=0.1, detector_stage=0.3
        ),
        "deepself": each("corrected_weight", 0.2, 0.5, 0.8),
        "prism": each("metric_weight", 0.1, 0.01, 0.001, memory=1024, embedding=64),
        "mean_field": each("prior_deviation", 0.03, 0.1, 0.3),
        "swag": each("final_rate", 0.03, 0.1, 0.3, draws=5),
        "hyper_ensemble": each("candidates", 1, 2, 3),
        "elr_plus": each("target_weight", 7, 3, 1, target_momentum=0.7),
        "sop": each("u_lr", 1, 10, 100),
        "sop_plus": each("u_lr", 1, 10, 100),
        "promix": each("threshold", 0.95, 0.7, 0.4, prior_momentum=0.99),
        "disc": each("threshold_momentum", 0.99, 0.997, 0.97),
        "robust": each("certainty", 0, 0.5, 0.8),
    },
}
FOR_TEN_CLASSES = {
    "confidence_l": each("label_threshold", 0.05, 0.1, 0.2),
    "forward": each("anchor_quantile", 1, 0.995, 0.97),
    "dual_t": each("anchor_quantile", 1, 0.995, 0.97),
    "t_revision": each("anchor_quantile", 1, 0.995, 0.97, revision_stage=0.2),
}
"""In place of the candidates above, on CIFAR-10."""


class Trial(NamedTuple):
    recipe: str
    dataset: str
    method: str
    noises: list[str]
    recipe_values: dict[str, Any]
    settings: dict[str, Any]


def recipe_trials(recipe: str) -> list[Trial]:
    trials = []
    for ((lr, decay), noise), dataset, method in product(RECIPES[recipe], DATASETS[recipe], PANELS[recipe]):
        noises = NOISES[recipe] + [HUMAN_NOISE[dataset]] * (recipe == "cycle")
        values = {"lr": lr, "weight_decay": decay, "feature_noise": noise}
        trials.append(Trial(recipe, dataset, method, noises, values, {}))
    return trials


def method_trials(recipe: str, names: list[str]) -> list[Trial]:
    return [
        Trial(recipe, dataset, name, NOISES[recipe], {}, settings)
        for dataset in DATASETS[recipe]
        for name, candidates in (METHODS[recipe] | (FOR_TEN_CLASSES if dataset == "cifar10" else {})).items()
        for settings in candidates
        if name in names or "methods" in names
    ]


def params_for(trials: list[Trial]) -> dict[str, Any]:
    """A table for each trial."""
    params: dict[str, Any] = {"preset": "features", "recipes": {}, "methods": {}, "tables": {}}
    for number, trial in enumerate(trials):
        name = f"trial{number}"
        params["recipes"][name] = {"base": trial.recipe, "validation": 0.1, **trial.recipe_values}
        params["methods"][name] = {"base": trial.method, **trial.settings}
        cells = {"datasets": [trial.dataset], "noises": trial.noises, "methods": [name], "seeds": [10]}
        params["tables"][name] = cells | {"recipe": name, "members": 1}
    return params | {"targets": list(params["tables"])}


def train(params: dict[str, Any]) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(params, file)
        file.flush()
        command = [sys.executable, "-m", "snakemake", "runs", "--cores", "all", "--configfile", file.name]
        subprocess.run(command, check=True, stdout=sys.stderr)


def score(run: Run) -> float:
    return run.history[-1]["validation"] if run.summary["status"] == "done" else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", nargs="+", choices=["recipes", "methods", *METHODS["cycle"]])
    what = parser.parse_args().what
    trials = [trial for recipe in RECIPES if "recipes" in what for trial in recipe_trials(recipe)]
    trials += [trial for recipe in METHODS for trial in method_trials(recipe, what)]
    train(params := params_for(trials))
    plan, writer = Plan(Workspace.here(), params), csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["recipe", "dataset", "method", "validation", "recipe_values", "settings"])
    for trial, table in zip(trials, params["targets"], strict=True):
        accuracy = mean(score(Run(plan.workspace.root / run.path)) for run in plan.runs([table]))
        texts = (" ".join(f"{name}={value}" for name, value in values.items()) for values in trial[-2:])
        writer.writerow([trial.recipe, trial.dataset, trial.method, f"{accuracy:.2f}", *texts])


if __name__ == "__main__":
    main()
