"""A budget's bounds on one patch: each pixel's epsilon, and the RMS on its subject."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hfadb.attack import regions
from hfadb.attack.mask import compute_paper_mask
from hfadb.attack.patches import Patch
from hfadb.models.faces import Face
from hfadb.pixels.tensors import compute_masked_mean
from hfadb.settings.attack import Budget, GradedBudget, MaskedBudget
from hfadb.settings.presets import PAPER

_DARK_SKIN_REDUCTION = 0.25
"""A change is more visible on dark skin, so each pixel's epsilon falls by up to this fraction."""
_RINGING_RADIUS = 2
"""In patch pixels: how far upsampling spreads a perturbation. A skipped face gets this margin."""


class PatchBounds(NamedTuple):
    """The maps are `[1, 1, H, W]`. `PatchBatch` describes the fields."""

    epsilon: Tensor
    subject: Tensor
    interior: Tensor
    share: Tensor
    """The patch's share of each pixel. Where patches overlap, their shares sum to 1 at most."""
    rms_fraction: Tensor
    """`[1, 1, 1, 1]`: the fraction of the budget's RMS and chroma bounds that the patch gets."""


def compute_bounds(budget: Budget, patch: Patch, image: Tensor) -> PatchBounds:
    """Compute the bounds on `patch`, whose pixels are the `[1, 3, H, W]` tensor `image`."""
    match budget:
        case MaskedBudget(edge, base, area):
            mask = torch.from_numpy(compute_paper_mask(patch.rgb, area)).to(image.device)
            epsilon = torch.where(mask, float(edge), float(base))[None, None]
            subject = epsilon / edge
            return PatchBounds(
                epsilon, subject, subject, torch.ones_like(subject), image.new_ones(1, 1, 1, 1)
            )
        case GradedBudget():
            detail = regions.compute_detail_mask(image, patch.zooms[0])
            multiple = (budget.detail * detail).clamp(min=budget.plain)
            if patch.face:
                return _compute_head_bounds(budget, patch, patch.face, image, multiple)
            return _compute_background_bounds(budget, patch, image, multiple)


def _compute_background_bounds(
    budget: GradedBudget, patch: Patch, image: Tensor, multiple: Tensor
) -> PatchBounds:
    """`multiple` is the epsilon that each pixel's detail allows, as a multiple of `budget.rms`."""
    background, hair_share = torch.ones_like(multiple), budget.background / patch.budget_fraction
    for other in patch.neighbors:
        background = background.minimum(1 - _compute_head_region(other, image, hair_share))
    for other in patch.skipped_faces:
        head = regions.compute_head_mask(other, image)
        background = background.minimum(1 - F.max_pool2d(head, 2 * _RINGING_RADIUS + 1, 1, _RINGING_RADIUS))
    epsilon = (budget.rms * multiple).clamp(min=PAPER.base) * background
    subject, fraction = epsilon / (budget.rms * budget.detail), patch.budget_fraction
    return PatchBounds(
        fraction * epsilon, subject, subject, background, image.new_full((1, 1, 1, 1), fraction)
    )


def _compute_head_bounds(
    budget: GradedBudget, patch: Patch, face: Face, image: Tensor, multiple: Tensor
) -> PatchBounds:
    skin, features = regions.compute_skin_mask(face, image), regions.compute_feature_mask(face, image)
    darkness = 1 - regions.compute_lightness_mask(image)
    skin_multiple = budget.skin + (budget.features - budget.skin) * features
    multiple = multiple.lerp((1 - _DARK_SKIN_REDUCTION * darkness) * skin_multiple, skin)
    edges = regions.compute_edge_mask(image, patch.zooms[0]) * (1 - features)
    multiple = multiple.maximum(budget.edges * edges)
    ownership = regions.compute_ownership_mask(face, patch.neighbors, patch.skipped_faces, image)
    head = _compute_head_region(face, image, budget.background) * ownership
    interior = regions.compute_interior_mask(face, image) * ownership
    face_darkness = compute_masked_mean(darkness, interior)
    epsilon = (budget.rms * multiple).clamp(min=PAPER.base) * head
    return PatchBounds(epsilon, skin * head, interior, head, 1 - budget.dark_reduction * face_darkness)


def _compute_head_region(face: Face, image: Tensor, hair_share: float) -> Tensor:
    """Mask the head, less the `hair_share` of the hair that the frame's patch takes.

    A head's tiles miss some hair, which would leave a clean ring in an image that has noise everywhere.
    """
    return regions.compute_head_mask(face, image).lerp(regions.compute_core_mask(face, image), hair_share)
