import numpy as np
from PIL import Image

from noisylab.audit.scores.alignment import PLACEMENT, common_parts, refine


def test_a_refined_placement_leaves_enough_of_both_images_to_compare():
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(200):
        whole = Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8)).resize(
            rng.integers(16, 48, 2).tolist()
        )
        length = rng.uniform(0.1, 1)
        centre = rng.uniform(length - 1, 1 - length, 2) / 2
        box = (np.r_[centre - length / 2, centre + length / 2] + 0.5) * (2 * whole.size)
        part = whole.resize(rng.integers(16, 48, 2).tolist(), box=tuple(box))
        images = [np.asarray(whole), np.asarray(part)]
        placement = refine(images, np.array((False, 0, np.c_[centre[::-1], [length] * 2]), PLACEMENT)[()])
        if placement is not None:
            accepted += 1
            assert min(common_parts(images, placement)[0].shape[:2]) >= 8
    assert accepted > 50
