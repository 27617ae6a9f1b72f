from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from hfadb.metrics.amplification import has_more_grain, measure_amplification
from hfadb.metrics.survival import BLIND, SURVIVES, grade_noise
from hfadb.pixels.arrays import to_pixels
from hfadb.pixels.tensors import to_tensor
from tests.images import create_textured_image

ORIGINAL = create_textured_image(64, 64) // 2 + 64
COPY = to_pixels(
    ORIGINAL + cv2.GaussianBlur(np.random.default_rng(1).normal(0, 20, ORIGINAL.shape), (0, 0), 0.8)
)


@pytest.mark.parametrize(("gain", "is_amplified"), [(0, False), (1, False), (5, True)])
def test_only_a_change_that_the_round_trip_amplifies_counts(gain, is_amplified):
    encoder = SimpleNamespace(device="cpu", encode_mean=lambda levels: levels - to_tensor(ORIGINAL, "cpu"))
    amplification = measure_amplification(
        ORIGINAL, COPY, encoder, lambda change: to_tensor(ORIGINAL, "cpu") + gain * change
    )
    assert (grade_noise(amplification, BLIND) == SURVIVES) == is_amplified
    assert (amplification < 1e-6) == (gain == 1)


def test_grain_tells_adding_noise_from_removing_it():
    assert has_more_grain(COPY, ORIGINAL) and not has_more_grain(ORIGINAL, COPY)
