"""The target of the targeted loss: the latent of a blob pattern that is fixed to the image."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import functional as F

from hfadb.attack.batch import PatchBatch
from hfadb.attack.tiling import LATENT_STRIDE
from hfadb.models.vae import Encoder
from hfadb.pixels.arrays import get_shape
from hfadb.pixels.filters import gaussian_blur
from hfadb.pixels.tensors import create_generator, resize_tensor

_PATTERN_CELLS = 24
"""The pattern's period in latent cells. One period is encoded, and then tiled."""
_BLOB_SIGMA = 2
"""In trainer pixels."""
_MARGIN = 2 * LATENT_STRIDE
"""Pixels that are encoded around the period and then cropped, as latents at a border are atypical."""
_pattern_latents: WeakKeyDictionary[Encoder, Tensor] = WeakKeyDictionary()


def compute_target_latents(batch: PatchBatch, encoder: Encoder) -> Tensor:
    """Return the scaled latent of the pattern at each patch's smallest zoom, as `[N, C, H, W]` patch maps.

    A view resamples these maps, so that no step has to encode the pattern.
    """
    if encoder not in _pattern_latents:
        _pattern_latents[encoder] = _encode_pattern(encoder, batch.images.device)
    rows, columns = (_build_periodic_matrices(batch, length) for length in batch.images.shape[2:])
    return rows @ _pattern_latents[encoder] @ columns.mT


def _encode_pattern(encoder: Encoder, device: torch.device) -> Tensor:
    side = _PATTERN_CELLS * LATENT_STRIDE
    noise = torch.randn(1, 1, side, side, generator=create_generator(0, device), device=device)
    noise = F.pad(noise, [_MARGIN] * 4, "circular")
    pattern = 255.0 * (gaussian_blur(noise, _BLOB_SIGMA) > 0).expand(-1, 3, -1, -1)
    latents = resize_tensor(encoder.latent_scale * encoder.encode_mean(pattern), get_shape(noise[0, 0]))
    return latents[..., _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


def _build_periodic_matrices(batch: PatchBatch, length: int) -> Tensor:
    """Return `[N, 1, length, period]` matrices that select each patch pixel's nearest pattern pixel."""
    device, period = batch.images.device, _PATTERN_CELLS * LATENT_STRIDE
    centers = torch.arange(length, device=device) + 0.5
    positions = torch.stack([centers * patch.zooms[0] for patch in batch.patches])
    is_selected = positions.long()[..., None] % period == torch.arange(period, device=device)
    return is_selected[:, None].float()
