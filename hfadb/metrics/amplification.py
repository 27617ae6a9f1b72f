"""Estimate, with no knowledge of the attack, whether a change to an image is adversarial for a VAE."""

import cv2
import numpy as np

from hfadb.models.vae import Decoder, Encoder
from hfadb.pixels.arrays import Pixels
from hfadb.pixels.tensors import require_finite, to_array, to_tensor

_BAND_SIGMAS = 0.7, 8
"""A VAE redraws finer detail freely, and shifts coarser color in response to any change."""
_CHROMA_SIGMA = 4
_FLOOR_LEVELS, _ERROR_WEIGHT, _CHROMA_WEIGHT = 0.5, 0.3, 0.6
"""Besides its own size, any edit changes the reconstruction error by up to this constant, this fraction of
the original's error, and this fraction of the edit's fine chroma."""
_GRAIN_FLOOR = 0.3
"""In squared levels. It keeps rounding noise in flat regions from dominating a ratio."""


def measure_amplification(original: Pixels, copy: Pixels, encoder: Encoder, decoder: Decoder) -> float:
    """Return the change in the VAE's reconstruction error, as a multiple of the most that an edit causes.

    A VAE reproduces an ordinary edit or drops it, but decodes adversarial noise as something else. All
    amounts are band-passed RMS values. The images are `(H, W, 3)`, in multiples of the stride.
    """

    def compute_error(rgb: Pixels) -> np.ndarray:
        decoded = decoder(encoder.encode_mean(to_tensor(rgb, encoder.device)))
        require_finite(decoded, "the decoded image")
        return to_array(decoded) - rgb

    error, change = compute_error(original), copy.astype(np.float32) - original
    chroma = change - change.mean(2, keepdims=True)
    ordinary = (
        _compute_band_rms(change)
        + _FLOOR_LEVELS
        + _ERROR_WEIGHT * _compute_band_rms(error)
        + _CHROMA_WEIGHT * _compute_rms(chroma - _blur(chroma, _CHROMA_SIGMA))
    )
    return _compute_band_rms(compute_error(copy) - error) / ordinary


def has_more_grain(copy: Pixels, original: Pixels) -> bool:
    """Return whether the geometric mean of local high-pass energy is larger in `copy`.

    Removing noise changes a reconstruction as much as adding it does. This tells the two apart.
    """

    def compute_log_energy(rgb: Pixels) -> float:
        energy = np.square(rgb - _blur(rgb, 1)).mean(2)
        return float(np.log(_blur(energy, 2) + _GRAIN_FLOOR).mean())

    return compute_log_energy(copy) >= compute_log_energy(original)


def _compute_band_rms(change: np.ndarray) -> float:
    fine, coarse = (_blur(change.mean(2), sigma) for sigma in _BAND_SIGMAS)
    return _compute_rms(fine - coarse)


def _compute_rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)
