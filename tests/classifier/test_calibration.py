"""The temperature that is fitted to noisy validation labels."""

import numpy as np
import pytest
from scipy.special import softmax

from noisylab.classifier.calibration import fit_temperature


@pytest.mark.parametrize("rate", [0, 0.15, 0.4])
@pytest.mark.parametrize("temperature", [0.4, 2.5])
def test_the_temperature_is_that_of_the_true_classes(temperature, rate):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, (6000, 6))
    true = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    given = np.where(rng.random(6000) < rate, (true + rng.integers(1, 6, 6000)) % 6, true)
    assert fit_temperature(softmax(temperature * logits, axis=1), given, 1) == pytest.approx(temperature, rel=0.1)


def test_a_few_right_predictions_do_not_make_a_model_certain():
    assert 0.8 < fit_temperature(np.array([[0.8, 0.2]] * 5), np.zeros(5, int), 1) < 1
