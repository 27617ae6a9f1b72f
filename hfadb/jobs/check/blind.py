"""The blind method: estimate one tile's noise from the original and the copy alone."""

import numpy as np

from hfadb.metrics.amplification import has_more_grain, measure_amplification
from hfadb.models.device import resolve_device
from hfadb.models.vae import load_decoder, load_encoder
from hfadb.pixels.arrays import Pixels, resize_array
from hfadb.settings.options import Settings

_MAX_SIDE = 96
"""Only the center of a larger tile is measured, which bounds the time for each face."""
_HEAD_SCALE, _MIN_SIDE = 0.6, 64
"""A head's tile is reduced to the face width at which a small face's noise has most effect."""


def estimate_noise(original: Pixels, copy: Pixels, is_head_view: bool, settings: Settings) -> float:
    """Return the amplification by the model's VAE, negated if it is `original` that has more grain."""
    device = resolve_device(settings.device)
    encoder, decoder = load_encoder(settings.model, device), load_decoder(settings.model, device)
    if is_head_view and len(copy) > _MIN_SIDE:
        side = max(_MIN_SIDE, round(_HEAD_SCALE * len(copy) / encoder.stride) * encoder.stride)
        original, copy = (resize_array(tile, (side, side)) for tile in (original, copy))
    start = max(0, len(copy) - _MAX_SIDE) // 2 // encoder.stride * encoder.stride
    window = np.s_[start : start + _MAX_SIDE, start : start + _MAX_SIDE]
    amplification = measure_amplification(original[window], copy[window], encoder, decoder)
    return amplification if has_more_grain(copy, original) else -amplification
