import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from hfadb.attack.loss import Objective, VaeLoss, clip_gradient, compute_feature_distances, compute_loss
from hfadb.attack.perturbation import initialize_perturbation
from hfadb.attack.pgd import compute_gradient
from hfadb.attack.target import compute_target_latents
from hfadb.models.faces import Face
from hfadb.models.vae import Encoder
from hfadb.pixels.tensors import create_generator, to_levels
from hfadb.settings.attack import LossWeights
from hfadb.settings.presets import BALANCED
from tests.attack.batches import CPU, create_head_batch, create_identity_views
from tests.images import create_textured_image

IDENTITY_ENCODER = Encoder(lambda unit: torch.cat([unit, unit], 1), torch.float32, CPU, 3, 1, 1)


def create_objective(**weights):
    """With identity models, the trainer gets exactly what the viewer sees."""
    return Objective([VaeLoss(LossWeights(**weights), IDENTITY_ENCODER, to_levels)], lambda pixels: pixels)


@pytest.fixture
def views():
    return create_identity_views(
        create_head_batch(
            create_textured_image(32, 32),
            Face((16, 17), 18),
            replace(BALANCED, rms=4, edges=0, chroma=math.inf),
        )
    )


@pytest.fixture
def perturbation(views):
    return initialize_perturbation(views.batch, 1, create_generator(0, CPU)).requires_grad_()


def test_the_loss_weighs_the_face_above_the_rest():
    batch = create_head_batch(np.full((64, 64, 3), (90, 120, 150), np.uint8), Face((32, 34), 34))

    def measure_distance(region):
        tiles = batch.images.clone()
        tiles[0, 0][region] = 255
        return compute_feature_distances(
            lambda pixels: pixels, [tiles], [batch.images], create_identity_views(batch)
        )

    assert measure_distance(np.s_[28:36, 28:36]) > 3 * measure_distance(np.s_[:8, :8]) > 0


def test_the_gradient_is_that_of_the_returned_terms(views, perturbation):
    objective = create_objective(distance=1, target=0.5, round_trip=30, viewer=10)
    terms = compute_loss(objective, views, perturbation)
    assert {name: term.shape for name, term in terms.items()} == dict.fromkeys(vars(LossWeights()), (1,))
    gradient = compute_gradient(terms, perturbation)
    change = gradient.sign() / 2
    higher, lower = (
        sum(compute_loss(objective, views, perturbation + x).values()) for x in (change, -change)
    )
    assert (higher - lower).item() == pytest.approx(2 * (gradient * change).sum().item(), rel=0.02)


@pytest.mark.parametrize(("viewer", "sign"), [(0, 1), (3, -1)])
def test_the_round_trip_pushes_away_from_the_image_and_the_viewer_back(views, perturbation, viewer, sign):
    terms = compute_loss(create_objective(round_trip=1, viewer=viewer), views, perturbation)
    assert sign * (compute_gradient(terms, perturbation) * perturbation).sum() > 0


def test_the_target_is_encoded_once_and_its_size_is_the_patchs_at_any_zoom(views):
    calls = []
    network = torch.nn.Identity()
    network.register_forward_hook(lambda *_: calls.append(1))
    encoder, [patch] = replace(IDENTITY_ENCODER, network=network), views.batch.patches
    for zoom in (1e-4, 1, 50):
        batch = replace(views.batch, patches=[replace(patch, zooms=(zoom, zoom))])
        assert compute_target_latents(batch, encoder).shape == batch.images.shape
    assert len(calls) == 1


def test_the_target_term_is_highest_at_the_target(views):
    towards = to_levels(compute_target_latents(views.batch, IDENTITY_ENCODER)) - views.batch.images
    terms = [
        compute_loss(create_objective(target=1), views, x * towards)["target"].item() for x in (0, 0.5, 1)
    ]
    assert terms[0] < terms[1] < terms[2] == pytest.approx(0, abs=1e-6)


def test_the_trainer_terms_see_the_purifier_and_the_viewer_does_not(views, perturbation):
    objective = create_objective(round_trip=1, viewer=1)
    plain, purified = (
        compute_loss(objective, replace(views, is_purified=torch.tensor(flag)), perturbation)
        for flag in (False, True)
    )
    assert purified["round_trip"] < 0.5 * plain["round_trip"]
    assert purified["viewer"] == plain["viewer"]


def test_gradient_clipping_bounds_each_samples_largest_elements():
    batch, gradient = (
        torch.ones(2, 1, 2, 2, requires_grad=True),
        torch.tensor([[1.0, 2, 3, -90], [10, 20, 900, 30]]),
    )
    (clip_gradient(batch, 0.25).flatten(1) * gradient).sum().backward()
    assert batch.grad.flatten(1).tolist() == [[1, 2, 3, -3], [10, 20, 30, 30]]


@pytest.mark.parametrize(("face_width", "expected_rows"), [(100, 32), (340, 16)])
def test_resnet_sees_a_large_face_downscaled(views, face_width, expected_rows):
    inputs, views = [], replace(views, face_widths=torch.tensor([float(face_width)]))
    compute_feature_distances(
        lambda pixels: inputs.append(pixels) or pixels, [views.clean], [views.clean], views
    )
    assert inputs[0][0].any((0, 2)).sum() == expected_rows
