"""The random start, the step rule and the projection of PGD, on `[N, 3, H, W]` tensors."""

import torch
from torch import Generator, Tensor

from hfadb.attack.batch import PatchBatch
from hfadb.pixels.filters import gaussian_blur
from hfadb.pixels.tensors import TINY, compute_masked_mean, randn_like
from hfadb.settings.attack import StepRule

_RANDOM_START_SIGMA = 0.8
_MAX_INTERIOR_RATIO = 1.1
"""The bound on the RMS in the middle of a face, where PGD concentrates it, as a multiple of `max_rms`."""


def initialize_perturbation(batch: PatchBatch, epsilon_fraction: float, generator: Generator) -> Tensor:
    """Return the random start: smooth random signs at `epsilon_fraction` of each pixel's epsilon."""
    if not epsilon_fraction:
        return torch.zeros_like(batch.images)
    signs = gaussian_blur(randn_like(batch.images, generator), _RANDOM_START_SIGMA).sign()
    return project_perturbation(epsilon_fraction * batch.epsilon * signs, batch)


def update_velocity(velocity: Tensor, gradient: Tensor, momentum: float) -> Tensor:
    """Accumulate the gradient, normalized to a mean magnitude of 1 for each patch (Dong et al. 2018)."""
    return momentum * velocity + gradient / (gradient.abs().mean((1, 2, 3), keepdim=True) + TINY)


def compute_step(velocity: Tensor, batch: PatchBatch, rule: StepRule, progress: Tensor | float) -> Tensor:
    """Return the change that one step makes, in levels. `progress` runs from 0 to 1 over the schedule."""
    direction = velocity.mean(1, keepdim=True).lerp(
        velocity, rule.chroma_weight * (batch.max_chroma > 0).float()
    )
    direction = direction.sign() * direction.abs() ** rule.exponent
    if rule.high_pass:
        direction = direction - rule.high_pass * batch.low_pass(direction)
    if rule.exponent:
        direction = direction / compute_masked_rms(direction, batch.subject)
    return (1 - rule.decay * progress) * (rule.levels + rule.epsilon_fraction * batch.epsilon) * direction


def project_perturbation(perturbation: Tensor, batch: PatchBatch) -> Tensor:
    """Project onto the budget's chroma, epsilon and RMS bounds, and the image range. It is differentiable."""
    luminance = perturbation.mean(1, keepdim=True)
    perturbation = luminance + (perturbation - luminance).clamp(-batch.max_chroma, batch.max_chroma)
    perturbation = perturbation.clamp(-batch.epsilon, batch.epsilon).clamp(-batch.images, 255 - batch.images)
    interior_rms = compute_masked_rms(perturbation, batch.interior)
    rms = compute_masked_rms(perturbation, batch.subject).maximum(interior_rms / _MAX_INTERIOR_RATIO)
    return perturbation / (rms / batch.max_rms).clamp(min=1)


def compute_masked_rms(values: Tensor, mask: Tensor) -> Tensor:
    """Return each patch's root mean square, weighted by `mask`, as `[N, 1, 1, 1]`. It is never exactly 0."""
    return (compute_masked_mean(values**2, mask) + TINY).sqrt()
