"""The label sets of CIFAR-10N and CIFAR-100N (Wei et al., 2022)."""

HUMAN_ENTRIES = {
    "cifar10": {
        "aggregate": "aggre_label",
        "random1": "random_label1",
        "random2": "random_label2",
        "random3": "random_label3",
        "worst": "worse_label",
    },
    "cifar100": {"fine": "noisy_label"},
}
"""By dataset: our name for each set, and its entry in the published file."""
