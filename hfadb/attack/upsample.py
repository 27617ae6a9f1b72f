"""Resize a perturbation from its patch's resolution to the image's own, and add it to the image."""

import cv2
import numpy as np
from PIL import Image

from hfadb.pixels.arrays import Pixels, Shape, compute_frame_shape, get_shape, resize_array
from hfadb.settings.attack import Upsampler

_STRIP_PIXELS = 4_000_000
"""Pixels processed at once, which bounds the memory."""
_COMPENSATION_ITERATIONS = 3


def add_perturbation(
    rgb: Pixels, perturbation: np.ndarray, upsampler: Upsampler, epsilon: float, size: int
) -> float:
    """Add a `[h, w, 3]` perturbation to `rgb` in place, and return the sum of squared changes.

    `epsilon` is the patch's largest, in levels, and `size` is the trainer's size.
    """
    height, width = shape = get_shape(rgb)
    method, bound = Image.Resampling.LANCZOS, upsampler.overshoot * int(epsilon)
    if upsampler.compensates:
        perturbation = _compensate_downscaling(perturbation, shape, compute_frame_shape(shape, size))
        method, bound = Image.Resampling.BOX, upsampler.overshoot * round(epsilon)
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in perturbation.transpose(2, 0, 1)]
    row_count, scale, squared_sum = max(1, _STRIP_PIXELS // width), len(perturbation) / height, 0.0
    for top in range(0, height, row_count):
        strip = rgb[top : top + row_count]
        box = (0, top * scale, perturbation.shape[1], min((top + len(strip)) * scale, len(perturbation)))
        resized = [plane.resize((width, len(strip)), method, box) for plane in planes]
        change = np.rint(np.dstack([*map(np.asarray, resized)])).clip(-bound, bound).astype(np.int16)
        perturbed = (strip + change).clip(0, 255).astype(np.uint8)
        squared_sum += cv2.norm(strip, perturbed, cv2.NORM_L2SQR)
        strip[:] = perturbed
    return squared_sum


def _compensate_downscaling(perturbation: np.ndarray, image_shape: Shape, frame_shape: Shape) -> np.ndarray:
    """Sharpen `perturbation`, in whole levels, so that it keeps its magnitude at `frame_shape`."""
    rows, columns = map(_build_round_trip_matrix, perturbation.shape[:2], image_shape, frame_shape)
    expected = sharpened = np.rint(perturbation).transpose(2, 0, 1)
    for _ in range(_COMPENSATION_ITERATIONS if image_shape > frame_shape else 0):
        sharpened = sharpened + expected - rows @ sharpened @ columns.T
    gain = np.sqrt(np.square(expected).mean() / (np.square(rows @ sharpened @ columns.T).mean() or 1))
    dither = np.random.default_rng(0).uniform(-0.49, 0.49, expected.shape[1:]).astype(np.float32)
    return np.rint(gain * sharpened + dither).transpose(1, 2, 0)


def _build_round_trip_matrix(patch_length: int, image_length: int, frame_length: int) -> np.ndarray:
    """Return the matrix that resamples one axis from the patch to the image, and on to the frame."""
    identity = Image.fromarray(np.eye(patch_length, dtype=np.float32))
    upsampled = identity.resize((patch_length, image_length), Image.Resampling.BOX)
    return resize_array(np.asarray(upsampled), (frame_length, patch_length))
