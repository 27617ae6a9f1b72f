"""The PGD loop, its step rule and its projection."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hfadb.attack.batch import collate_patches
from hfadb.attack.perturbation import compute_masked_rms, compute_step, project_perturbation
from hfadb.attack.pgd import run_pgd
from hfadb.models.faces import Face
from hfadb.models.graphs import CudaGraphCache
from hfadb.pixels.tensors import create_generator, randn_like
from hfadb.settings.attack import MaskedBudget, StepRule
from hfadb.settings.presets import BALANCED, PRESETS
from tests.attack.batches import CPU, SCHEDULE, create_head_batch, create_head_patch
from tests.images import create_textured_image


def trace_pgd(rule, gradients, start=0):
    """Return one pixel's value after each step, for a loss with these gradients and no effective bound."""
    batch = create_head_batch(np.full((16, 16, 3), 128, np.uint8), Face((8, 8), 8), MaskedBudget(99, 99, 0))
    iterates = run_pgd(
        batch,
        sample_views=lambda step: [gradients[int(step)]],
        compute_loss=lambda slope, perturbation: {"linear": slope * perturbation.sum((1, 2, 3))},
        schedule=replace(SCHEDULE, steps=len(gradients), step_rule=rule),
        initial_perturbation=torch.full_like(batch.images, start),
        graphs=CudaGraphCache(create_generator(0, CPU), enabled=False),
    )
    return [round(iterate[0, 0, 8, 8].item(), 3) for iterate in iterates]


def test_pgd_ascends_from_the_initial_perturbation():
    assert trace_pgd(StepRule(levels=2), [1, 1, -1], start=10) == [12, 14, 12]


def test_momentum_carries_a_step_through_a_reversed_gradient():
    assert trace_pgd(StepRule(levels=1, momentum=0.9), [1, 1, -1, -1]) == [1, 2, 3, 2]


def test_the_step_size_decays_linearly():
    assert trace_pgd(StepRule(levels=4, decay=0.75), [1] * 4) == [4, 7, 9, 10]


@pytest.mark.parametrize("preset", ["balanced", "strong"])
def test_the_presets_use_momentum_and_decay(preset):
    rule = PRESETS[preset].encoder.step_rule
    assert rule.momentum > 0.2 and rule.decay > 0.5


def test_the_defaults_step_keeps_less_of_a_blotch_than_of_fine_lines():
    batch = create_head_batch(create_textured_image(128, 128), Face((64, 64), 70))
    blotch_and_lines = (1 + 2 * (torch.arange(batch.images.shape[3]) % 2 * 2 - 1.0)).expand_as(batch.images)
    filtered, unfiltered = (
        compute_step(blotch_and_lines, batch, rule, progress=0)[..., 50:70, 50:70].mean()
        for rule in (SCHEDULE.step_rule, replace(SCHEDULE.step_rule, high_pass=0))
    )
    assert filtered < 0.6 * unfiltered


def test_fewer_steps_are_longer_unless_they_are_sign_steps():
    schedule = replace(SCHEDULE, steps=40)
    expected = 2 * schedule.step_rule.epsilon_fraction
    assert schedule.with_steps(10).step_rule.epsilon_fraction == pytest.approx(expected)
    assert PRESETS["paper"].encoder.with_steps(3).step_rule == PRESETS["paper"].encoder.step_rule


@given(seed=st.integers(0, 1000), amplitude=st.floats(0.1, 300))
def test_the_projection_is_pure_and_meets_every_bound_in_a_padded_batch(seed, amplitude):
    gray = np.repeat(create_textured_image(24, 24, seed)[..., :1], 3, axis=2)
    patches = [
        create_head_patch(rgb, Face((14, 14), 20)) for rgb in (create_textured_image(40, 32, seed), gray)
    ]
    batch = collate_patches(patches, replace(BALANCED, chroma=0.5), CPU)
    unprojected = amplitude * randn_like(batch.images, create_generator(seed, CPU))
    projected = project_perturbation(leaf := unprojected.clone().requires_grad_(), batch)
    assert torch.equal(leaf, unprojected)
    assert (projected.abs() <= batch.epsilon).all()
    assert 0 <= (batch.images + projected).min() <= (batch.images + projected).max() <= 255
    assert (compute_masked_rms(projected, batch.subject) <= 1.001 * BALANCED.rms).all()
    assert (compute_masked_rms(projected, batch.interior) <= 1.101 * BALANCED.rms).all()
    assert (projected[1] == projected[1, :1]).all()
    assert not projected[1, :, 24:].any()
    # The image range is applied last and to each channel, so it can add chroma where it clips.
    is_unclipped = ((batch.images - 127.5).abs() + batch.epsilon < 127.5).all(1)
    assert (projected.amax(1) - projected.amin(1))[is_unclipped].max() <= 1.001 * BALANCED.rms
    assert torch.autograd.grad(projected.square().sum(), leaf)[0].isfinite().all()
