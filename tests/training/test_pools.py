"""What a privileged method is told when `epoch_samples` rebalances the data."""

import numpy as np
import pytest
from toy import CPU, SIDE, images_of, trainer_for

from noisylab.training.data.feeds import InputTransform, ResidentFeed
from noisylab.training.diagnostics import Truth
from noisylab.training.loop import Data
from noisylab.training.pools import balanced_pool

# 90 and 10 samples, of which a fifth are flipped. That gives 74 labels of 0, 2 of them wrong, and 26 of 1, 18 wrong.
TRUE, LABELS = np.repeat([0, 0, 1, 1], [72, 18, 2, 8]), np.repeat([0, 1, 0, 1], [72, 18, 2, 8])
MATRIX = np.array([[0.8, 0.2], [0.2, 0.8]])


def told(name, size, **settings):
    images, transform = images_of(TRUE, np.random.default_rng(0)), InputTransform((0.3,) * 3, (0.3,) * 3, SIDE)
    data = Data(2, ResidentFeed(images, LABELS, transform, CPU), truth=Truth(LABELS != TRUE, None, MATRIX))
    return trainer_for(name, data, settings=settings, epoch_samples=size).methods[0]


@pytest.mark.parametrize(
    ("size", "rate"), [(None, 0.2), (20, (2 / 74 + 18 / 26) / 2), (74, (1 + 18) / (37 + 26)), (1000, 0.2)]
)
def test_the_known_noise_rate_is_that_of_an_epoch(size, rate):
    assert float(told("co_teaching", size).noise_rate) == pytest.approx(rate)


@pytest.mark.parametrize("size", [20, 74, 1000])
def test_the_true_matrix_is_that_of_the_drawn_pools(size):
    rng = np.random.default_rng(0)
    drawn = np.concatenate([balanced_pool(LABELS, size, rng) for _ in range(3000)])
    counts = np.bincount(2 * TRUE[drawn] + LABELS[drawn]).reshape(2, 2)
    found = told("forward", size, true_matrix=True).matrix
    np.testing.assert_allclose(found, counts / counts.sum(1, keepdims=True), atol=0.01)
