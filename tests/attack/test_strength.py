from itertools import pairwise

import numpy as np
import pytest

from hfadb.attack.batch import collate_patches
from hfadb.attack.patches import extract_patches
from hfadb.models.faces import Face
from hfadb.settings.options import Settings
from tests.attack.batches import CPU


def list_amounts(strength):
    preset = Settings(strength=strength).recipe
    records = preset.budget, preset.encoder.loss, preset.encoder.views, preset.background.loss
    return np.array([value for record in records for value in vars(record).values()], float)


def test_no_amount_jumps_along_the_strength():
    amounts = [list_amounts(strength) for strength in np.linspace(4, 14, 101)]
    spans = np.ptp(amounts, axis=0)
    assert (spans > 0).sum() > 5
    assert all((np.abs(second - first) <= 0.03 * spans).all() for first, second in pairwise(amounts))


@pytest.mark.parametrize(("strength", "expected"), [(4, 0), (7, 0), (9.5, 0.5), (12, 1), (14, 1)])
def test_the_background_joins_past_the_balanced_range(strength, expected):
    budget = Settings(strength=strength).budget
    assert (budget.rms, budget.background) == (strength, expected)


def test_the_hairs_epsilon_rises_with_the_strength():
    rgb = np.random.default_rng(0).integers(96, 112, (64, 64, 3), np.uint8)

    def sum_epsilons(strength):
        """Sum the head's patch and the frame's, which both span the image, beside the skin."""
        preset = Settings(strength=strength).recipe
        patches = extract_patches(rgb, [Face((32, 36), 36)], (), preset, 64, 64)
        return collate_patches(patches, preset.budget, CPU).epsilon[:, 0, 36, 7].sum().item()

    epsilons = [sum_epsilons(strength) for strength in (7, 7.5, 8, 10, 12)]
    assert epsilons == sorted(set(epsilons))
