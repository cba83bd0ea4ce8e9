"""Two other ways to find wrong labels in the features of an audit: a plain baseline, and cleanlab.

    pip install --no-deps --target /tmp/rival cleanlab termcolor    # and put that folder on PYTHONPATH

cleanlab gets five-fold logistic regression. Each of its results is the best over the regularisation strengths and its
two ranking scores, picked with the true labels, which no user could do. The baseline never sees a true label.
"""

import numpy as np
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import scale

STRENGTHS = 0.0001, 0.0003, 0.001, 0.003, 0.01
BASELINE_STRENGTHS, COMPONENTS = (0.0003, 0.002, 0.01), 256
POWERS = np.array([0.7, 1, 1.4, 2, 3, 4.5, 7])
FLIP_RATES = np.array([0.005, 0.02, 0.04, 0.07, 0.1, 0.13, 0.16, 0.2, 0.25, 0.3, 0.4])
UNSEEN = -20.0
"""The log-probability of a class that a fold's training rows lack."""


def baseline_scores(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """The probability that each label is right, and the noise rate, by logistic regression and uniform label flips.

    The regression is cross-validated with each of the `groups` in one fold. A grid search then picks its strength, a
    power for its probabilities and the flip rate, by the likelihood of the held-out labels.
    """
    numbers = np.unique(labels, return_inverse=True)[1]
    inputs = scale(features.astype(float))
    inputs = PCA(min(COMPONENTS, *inputs.shape), svd_solver="full").fit_transform(inputs)
    logs = np.stack([_held_out_logs(inputs, numbers, groups, strength) for strength in BASELINE_STRENGTHS])
    # The axes are strength, power, flip rate and image.
    agrees = softmax(logs[:, None] * POWERS[:, None, None], axis=-1)[:, :, None, np.arange(len(numbers)), numbers]
    kept, flipped = agrees * (1 - FLIP_RATES[:, None]), (1 - agrees) * FLIP_RATES[:, None] / numbers.max()
    likelihood = np.log(kept + flipped).sum(-1)
    best = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return kept[best] / (kept + flipped)[best], float(FLIP_RATES[best[2]])


def _held_out_logs(inputs: np.ndarray, numbers: np.ndarray, groups: np.ndarray, strength: float) -> np.ndarray:
    logs = np.full((len(numbers), numbers.max() + 1), UNSEEN)
    for train, test in GroupKFold(5).split(inputs, groups=groups):
        regression = LogisticRegression(C=strength, max_iter=200).fit(inputs[train], numbers[train])
        logs[test[:, None], regression.classes_] = regression.predict_log_proba(inputs[test])
    return logs


def cleanlab_figures(
    features: np.ndarray, labels: np.ndarray, wrong: np.ndarray, counted: np.ndarray | slice
) -> np.ndarray:
    """Average precision and F1 among the `counted` rows."""
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    inputs, numbers, figures = scale(features.astype(float)), np.unique(labels, return_inverse=True)[1], []
    for strength in STRENGTHS:
        model = LogisticRegression(C=strength, max_iter=300)
        chances = cross_val_predict(model, inputs, numbers, cv=5, method="predict_proba")
        f1 = f1_score(wrong[counted], find_label_issues(numbers, chances, n_jobs=1)[counted])
        for way in ("self_confidence", "normalized_margin"):
            ranking = get_label_quality_scores(numbers, chances, method=way)
            figures.append((average_precision_score(wrong[counted], -ranking[counted]), f1))
    return np.max(figures, axis=0)
