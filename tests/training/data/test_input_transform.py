import numpy as np
import pytest
import torch
from toy import CPU

from noisylab.training.data.feeds import IMAGENET, InputTransform, ResidentFeed


@pytest.mark.parametrize("seed", [None, (0,)])
def test_a_grey_image_gets_the_three_channels_of_a_pretrained_network(seed):
    grey = np.random.default_rng(0).integers(256, size=(4, 8, 8, 1), dtype=np.uint8)
    feeds = (
        ResidentFeed(images, np.zeros(4), InputTransform(*IMAGENET, 8, "crop_flip"), CPU)
        for images in (grey, grey.repeat(3, 3))
    )
    (found,), (expected,) = (feed.batches([np.arange(4)], seed) for feed in feeds)
    assert torch.equal(found.images, expected.images)
