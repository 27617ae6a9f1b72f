"""The objective that PGD maximizes: a weighted sum of named terms, each with one value for each patch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from hfadb.attack.target import compute_target_latents
from hfadb.attack.views import Views
from hfadb.models.resnet import ResNet
from hfadb.models.vae import Decoder, Encoder
from hfadb.pixels.filters import build_resampling_matrices
from hfadb.settings.attack import LossWeights

type LossTerms = dict[str, Tensor]
"""Weighted terms by name, each `[N]`. The objective is their sum."""

_BACKGROUND_WEIGHT = 0.3
"""Weight of a position outside the subject, relative to one on it."""
_FEATURE_FACE_WIDTH = 170
"""In pixels. A larger face is downscaled to this before ResNet, so that it sees shapes more than pores."""


@dataclass(frozen=True)
class VaeLoss:
    """One VAE, and the weights of the terms on it."""

    weights: LossWeights
    encoder: Encoder
    decoder: Decoder | None = None
    gradient_clip_fraction: float = 0


@dataclass(frozen=True)
class Objective:
    vaes: Sequence[VaeLoss]
    """The first is the trainer's own. The terms of the others are named `vae1.target` and so on."""
    resnet: ResNet | None = None
    denoising: Callable[[Tensor], Tensor] | None = None
    """Maps the first VAE's posterior moments to the surrogate's weighted denoising loss, `[N]`."""


def compute_loss(objective: Objective, views: Views, perturbation: Tensor) -> LossTerms:
    """Return the objective's weighted terms for a `[N, 3, H, W]` perturbation, seen through `views`."""
    tiles = views.render(perturbation)
    trainer_tiles = views.purify(tiles)
    terms: LossTerms = {}
    comparisons: dict[str, tuple[float, Tensor, Tensor]] = {}
    for index, vae in enumerate(objective.vaes):
        prefix = f"vae{index}." if index else ""
        moments = vae.encoder(clip_gradient(trainer_tiles, vae.gradient_clip_fraction))
        latents = moments.chunk(2, dim=1)[0]
        terms |= {prefix + name: term for name, term in _compute_latent_terms(vae, views, latents).items()}
        if objective.denoising and not index:
            terms["denoising"] = objective.denoising(moments)
        if vae.weights.round_trip and vae.decoder:
            comparisons[prefix + "round_trip"] = (
                vae.weights.round_trip,
                vae.decoder(latents),
                views.purified_clean,
            )
    if viewer_weight := objective.vaes[0].weights.viewer:
        comparisons["viewer"] = -viewer_weight, tiles, views.clean
    if comparisons:
        assert objective.resnet
        weights, images, references = zip(*comparisons.values(), strict=True)
        distances = compute_feature_distances(objective.resnet, images, references, views)
        terms |= {
            name: weight * distance
            for name, weight, distance in zip(comparisons, weights, distances, strict=True)
        }
    return terms


def _compute_latent_terms(vae: VaeLoss, views: Views, latents: Tensor) -> LossTerms:
    """Return the weighted terms that need only the posterior's mean, `[N, C, h, w]`."""
    weights, encoder, terms = vae.weights, vae.encoder, {}
    scaled = encoder.latent_scale * latents
    if weights.distance:
        if encoder not in views.latent_cache:
            views.latent_cache[encoder] = encoder.latent_scale * encoder.encode_mean(views.purified_clean)
        terms["distance"] = weights.distance * (scaled - views.latent_cache[encoder]).square().mean((1, 2, 3))
    if weights.target:
        if encoder not in (cache := views.batch.target_cache):
            cache[encoder] = compute_target_latents(views.batch, encoder)
        target = F.avg_pool2d(views.resample(cache[encoder]), encoder.stride)
        terms["target"] = -weights.target * (scaled - target).square().mean((1, 2, 3))
    return terms


def compute_feature_distances(
    resnet: ResNet, images: Sequence[Tensor], references: Sequence[Tensor], views: Views
) -> Tensor:
    """Return `[K, N]` cosine distances of ResNet features, for `K` pairs of `[N, 3, T, U]` batches.

    It takes one pass for all images and one, without a gradient, for the references.
    """
    zoom = views.clean.new_ones(len(views.clean))
    if views.face_widths is not None:
        zoom = (_FEATURE_FACE_WIDTH / views.face_widths).clamp(max=1)
    # Downscaling within the tile keeps shapes fixed. The rest of the tile becomes padding, with no weight.
    rows, columns = (
        build_resampling_matrices(torch.full_like(zoom, side), side * zoom, 0 * zoom, side, side)[:, None]
        * (torch.arange(side, device=zoom.device) < side * zoom[:, None])[:, None, :, None]
        for side in views.clean.shape[2:]
    )

    def extract_features(batches: Sequence[Tensor]) -> Tensor:
        features = resnet((rows @ torch.stack([*batches]) @ columns.mT).flatten(0, 1))
        return features.unflatten(0, (len(batches), -1))

    references = references[:1] if all(each is references[0] for each in references) else references
    distances = 1 - F.cosine_similarity(extract_features(images), extract_features(references), dim=2)
    weights = _BACKGROUND_WEIGHT + (1 - _BACKGROUND_WEIGHT) * views.resample(views.batch.subject)
    weights = rows @ weights @ columns.mT / zoom.view(-1, 1, 1, 1) ** 2
    pooled = F.adaptive_avg_pool2d(weights, (distances.shape[-2], distances.shape[-1]))
    return (pooled[:, 0] * distances).mean((-2, -1))


def clip_gradient(batch: Tensor, fraction: float) -> Tensor:
    """Return `batch`. Its backward pass clips the largest `fraction` of each sample's gradient elements."""
    return _ClipGradient.apply(batch, fraction) if fraction else batch


class _ClipGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, batch: Tensor, fraction: float) -> Tensor:
        ctx.fraction = fraction
        return batch.view_as(batch)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        magnitudes = gradient.abs().flatten(1)
        bound = magnitudes.kthvalue(math.ceil((1 - ctx.fraction) * magnitudes.shape[1])).values.view(
            -1, 1, 1, 1
        )
        return gradient.clamp(-bound, bound), None
