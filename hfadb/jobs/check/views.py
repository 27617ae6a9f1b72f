"""The crops in which a trainer may see a face, each reduced to a tile around the face."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from hfadb.jobs.check.compression import JPEG_BLOCK
from hfadb.models.faces import Face
from hfadb.pixels.arrays import Pixels, Shape
from hfadb.pixels.geometry import compute_frame_zoom, compute_head_zoom
from hfadb.purifiers.classical import compress_jpeg

if TYPE_CHECKING:
    import torch

FRAME, HEAD = "frame", "head"
MAX_FACES = 48

_MIN_TILE_SIDE, _LATENT_STRIDE = 64, 8
_SITE_QUALITY = 85
_CENTER_FRACTION = 0.5
"""The fraction of the short side that substitutes for the face in an image with none."""
_CPU_HEAD_VIEWS, _GPU_HEAD_VIEWS = 3, 12
_MIN_USABLE_FACE, _MIN_MEASURED_FACE = 0.2, 0.3
"""Face widths in the whole frame, as fractions of `size`. Under the first, a trainer crops to the head.
Under the second, protect does not optimize for the frame, so the noise is measured on the head."""


@dataclass(frozen=True)
class View:
    face: int
    """From 1. It is 0 for the center of an image with no face."""
    name: str
    box: tuple[float, float, float, float]
    """The tile's left, top, right and bottom in the image."""
    side: int
    """The tile's side, in the trainer's pixels."""
    usable: bool
    """Whether the face is large enough in this view for a trainer to learn it."""

    def crop(self, rgb: Pixels, posted: bool = False) -> Pixels:
        """Crop and resize the tile as a trainer does. With `posted`, apply a site's JPEG first."""
        left, top = (max(0, int(edge) // JPEG_BLOCK - 1) * JPEG_BLOCK for edge in self.box[:2])
        right, bottom = (int(edge) + 2 * JPEG_BLOCK for edge in self.box[2:])
        window = np.ascontiguousarray(rgb[top:bottom, left:right])
        box = (self.box[0] - left, self.box[1] - top, self.box[2] - left, self.box[3] - top)
        image = Image.fromarray(compress_jpeg(window, _SITE_QUALITY) if posted else window)
        return np.array(image.resize((self.side, self.side), Image.Resampling.BICUBIC, box))


def list_views(
    shape: Shape, faces: Sequence[Face], size: int, device: "torch.device", first: Collection[int] = ()
) -> list[View]:
    """List a frame view of each face and a head view of the leading ones, within the device's pixel budget.

    The faces whose numbers are in `first` lead, and otherwise the largest.
    """
    head_count, views = get_max_head_views(device), []
    regions = sorted(list_regions(shape, faces), key=lambda region: region.number not in first)
    for index, region in enumerate(regions):
        views.append(_create_view(shape, region, FRAME, size))
        if region.number and index < head_count:
            views.append(_create_view(shape, region, HEAD, size))
    pixel_counts = accumulate(view.side**2 for view in views)
    max_pixels = head_count * max(size**2, 2 * _MIN_TILE_SIDE**2)
    return [view for view, count in zip(views, pixel_counts, strict=True) if count <= max_pixels]


def list_regions(shape: Shape, faces: Sequence[Face]) -> list[Face]:
    """List the `MAX_FACES` largest faces, each with a number, or else the image's center as number 0."""
    numbered = [replace(face, number=face.number or index) for index, face in enumerate(faces, 1)]
    center = Face((shape[1] / 2, shape[0] / 2), _CENTER_FRACTION * min(shape))
    return sorted(numbered, key=lambda face: -face.width)[:MAX_FACES] or [center]


def select_noise_view(shape: Shape, region: Face, size: int) -> View:
    """Return the one view in which a region's noise is measured: the frame, or the head of a small face."""
    return _create_view(
        shape, region, FRAME if region.width >= _MIN_MEASURED_FACE * min(shape) else HEAD, size
    )


def get_max_head_views(device: "torch.device") -> int:
    """Return the number of head views, which is also the pixel budget in squares of the trainer's size."""
    return _CPU_HEAD_VIEWS if device.type == "cpu" else _GPU_HEAD_VIEWS


def _create_view(shape: Shape, face: Face, name: str, size: int) -> View:
    """Center a tile on `face`, inside the image, with a side that is a multiple of the latent stride."""
    zoom = compute_head_zoom(shape, face.width, size) if name == HEAD else compute_frame_zoom(shape, size)
    exact_side = min(max(face.width * zoom, _MIN_TILE_SIDE), min(shape) * zoom)
    side = max(1, int(exact_side + 0.5) // _LATENT_STRIDE) * _LATENT_STRIDE
    extent = min(side / zoom, *shape)
    corner = np.subtract(face.center, extent / 2)
    if name == FRAME:  # Snap to the center square's latent grid, which published methods optimize for.
        cell, origin = _LATENT_STRIDE / zoom, np.subtract(shape[::-1], min(shape)) / 2
        corner = origin + cell * np.round((corner - origin) / cell)
    left, top = np.clip(corner, 0, np.subtract(shape[::-1], extent)).tolist()
    box = left, top, min(left + extent, shape[1]), min(top + extent, shape[0])
    return View(face.number, name, box, side, name == HEAD or face.width * zoom >= _MIN_USABLE_FACE * size)
