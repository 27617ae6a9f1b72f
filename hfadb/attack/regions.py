"""Soft masks of an image's regions. Each takes a `[1, 3, H, W]` image and is `[1, 1, H, W]`, from 0 to 1."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hfadb.models.faces import Face, Point
from hfadb.pixels.arrays import get_shape, scale_shape
from hfadb.pixels.filters import gaussian_blur
from hfadb.pixels.tensors import compute_luma, resize_tensor


class _Ellipse(NamedTuple):
    """Lengths are in face widths. `feather` is the width of the soft border, as a fraction of the radius."""

    half_width: float
    half_height: float
    feather: float
    upward_offset: float = 0


class _Contrast(NamedTuple):
    """Local contrast is the mean absolute difference from a Gaussian blur of `sigma` trainer pixels."""

    sigma: float
    window: int
    """Contrast counts only where it fills a square of this side, which excludes isolated outlines."""
    low: float
    high: float
    """The mask rises from 0 at `low` levels to 1 at `high`."""


_SKIN = _Ellipse(0.42, 0.6, 0.25, upward_offset=0.08)
_HEAD = _Ellipse(0.75, 0.78, 0.2, upward_offset=0.08)
_CORE = _Ellipse(0.48, 0.5, 0.2)
_EYE = _Ellipse(0.12, 0.07, 0.6)
_MOUTH = _Ellipse(0.21, 0.11, 0.5)
_DETAIL = _Contrast(sigma=0.7, window=9, low=0.5, high=2)
_EDGES = _Contrast(sigma=2, window=3, low=2.5, high=7)
_INTERIOR_HALF_WIDTH, _INTERIOR_TOP, _INTERIOR_BOTTOM = 0.3, -0.42, 0.34
"""In face widths from the face's center."""
_DARK_LEVEL, _LIGHT_LEVEL = 50, 150
_SKIN_PRIORITY = 1000
"""Exceeds any distance in face widths, so that a claim on a face's skin outranks every other claim."""


def compute_skin_mask(face: Face, image: Tensor) -> Tensor:
    return _draw_ellipse(image, face, face.center, _SKIN)


def compute_interior_mask(face: Face, image: Tensor) -> Tensor:
    """Mask the rectangle that holds the brows, the eyes and the lips."""
    x, y = _compute_offsets(image, face, face.center)
    is_inside = (x.abs() < _INTERIOR_HALF_WIDTH) & (y > _INTERIOR_TOP) & (y < _INTERIOR_BOTTOM)
    return is_inside[None, None].float()


def compute_head_mask(face: Face, image: Tensor) -> Tensor:
    """Mask the face with its hair."""
    return _draw_ellipse(image, face, face.center, _HEAD)


def compute_core_mask(face: Face, image: Tensor) -> Tensor:
    """Mask the part of the head that every tile of its patch reaches."""
    return _draw_ellipse(image, face, face.center, _CORE)


def compute_feature_mask(face: Face, image: Tensor) -> Tensor:
    """Mask the eyes, lips and teeth."""
    eyes = [_draw_ellipse(image, face, eye, _EYE) for eye in face.eyes]
    return torch.stack([*eyes, _draw_ellipse(image, face, face.mouth, _MOUTH)]).amax(0)


def compute_ownership_mask(
    face: Face, neighbors: Sequence[Face], skipped_faces: Sequence[Face], image: Tensor
) -> Tensor:
    """Mask the pixels that belong to `face` and to no other, so that no pixel is perturbed twice.

    A pixel belongs to the smallest protected face on whose skin it lies, or else to the nearest face.
    """

    def compute_cost(other: Face, is_protected: bool) -> Tensor:
        distance = torch.hypot(*_compute_offsets(image, other, other.center))
        on_skin = compute_skin_mask(other, image) > 0
        return distance - is_protected * on_skin * _SKIN_PRIORITY * face.width / other.width

    own_cost = compute_cost(face, is_protected=True)
    mask = torch.ones_like(own_cost)
    for group, is_protected in ((neighbors, True), (skipped_faces, False)):
        for other in group:
            mask *= own_cost <= compute_cost(other, is_protected)
    return mask


def compute_detail_mask(image: Tensor, zoom: float) -> Tensor:
    """Mask the dense texture that a trainer sees when it scales the image by `zoom`."""
    return _compute_contrast_mask(image, zoom, _DETAIL)


def compute_edge_mask(image: Tensor, zoom: float) -> Tensor:
    """Mask the high-contrast edges that a trainer sees when it scales the image by `zoom`."""
    return _compute_contrast_mask(image, zoom, _EDGES)


def compute_lightness_mask(image: Tensor) -> Tensor:
    return _apply_ramp(gaussian_blur(compute_luma(image), 6), _DARK_LEVEL, _LIGHT_LEVEL)


def _compute_contrast_mask(image: Tensor, zoom: float, spec: _Contrast) -> Tensor:
    shape = get_shape(image[0, 0])
    luma = resize_tensor(compute_luma(image), scale_shape(shape, min(1, zoom)))
    contrast = gaussian_blur((luma - gaussian_blur(luma, spec.sigma)).abs(), 1.1)
    eroded = -F.max_pool2d(-contrast, spec.window, 1, spec.window // 2)
    return resize_tensor(gaussian_blur(_apply_ramp(eroded, spec.low, spec.high), 1.4), shape).clamp(0, 1)


def _draw_ellipse(image: Tensor, face: Face, center: Point, ellipse: _Ellipse) -> Tensor:
    x, y = _compute_offsets(image, face, center)
    distance = torch.hypot(x / ellipse.half_width, (y + ellipse.upward_offset) / ellipse.half_height)
    return _apply_ramp(distance, 1 + ellipse.feather, 1)[None, None]


def _compute_offsets(image: Tensor, face: Face, center: Point) -> tuple[Tensor, Tensor]:
    """Return each pixel's offset from `center` along the face's own axes, in face widths."""
    rows, columns = (torch.arange(length, device=image.device) + 0.5 for length in image.shape[2:])
    return face.to_face_coordinates(columns - center[0], rows[:, None] - center[1])


def _apply_ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
