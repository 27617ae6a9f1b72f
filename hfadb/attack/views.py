"""Sample views: tiles of each patch as a trainer sees it, at some zoom and offset."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product

import torch
from torch import Generator, Tensor

from hfadb.attack.batch import PatchBatch
from hfadb.attack.tiling import LATENT_STRIDE, Tiling
from hfadb.pixels.arrays import get_shape
from hfadb.pixels.filters import GaussianBlur, bilateral_filter, build_resampling_matrices
from hfadb.pixels.tensors import compute_luma
from hfadb.settings.attack import FixedViews, RandomViews, ViewSampler

_FACE_JITTER = 0.06
"""How far a head's tile may pass its region, in face widths."""
_LARGE_ZOOM_RATIO = 1.85
"""The largest zoom of all, divided by the largest usual one."""
_ZOOM_SEQUENCE, _PURIFIER_SEQUENCE, _SEQUENCE_JITTER = (5**0.5 - 1) / 2, 2**0.5 - 1, 0.05
"""Multiples of an irrational number, modulo 1, cover [0, 1) evenly for any number of steps."""
_JPEG_SIGMAS = 0.5, 1.0
"""A site's JPEG is modeled as Gaussian blurs of luma and of chroma with these sigmas, in image pixels."""


@dataclass(eq=False)
class Views:
    """One `[T, U]` tile for each patch of a batch. Past a patch's edge, its last pixels repeat."""

    batch: PatchBatch
    row_weights: Tensor
    """`[N, 1, T, H]`"""
    column_weights: Tensor
    """`[N, 1, U, W]`"""
    jpeg_blurs: tuple[GaussianBlur, GaussianBlur] | None = None
    is_purified: Tensor | None = None
    """`[N, 1, 1, 1]`: whether each tile passes through the bilateral filter."""
    face_widths: Tensor | None = None
    """`[N]`, in tile pixels. None if the patches have no faces."""
    latent_cache: dict[object, Tensor] = field(default_factory=dict)
    """The clean tiles' latents for each encoder. Fixed views keep them from step to step."""

    def resample(self, maps: Tensor) -> Tensor:
        """Resample `[N, C, H, W]` maps to the tiles, `[N, C, T, U]`."""
        return self.row_weights @ maps @ self.column_weights.mT

    def render(self, perturbation: Tensor) -> Tensor:
        """Return the tiles of the perturbed patches, before any purifier."""
        if self.jpeg_blurs:
            luma, (blur_luma, blur_chroma) = compute_luma(perturbation), self.jpeg_blurs
            perturbation = blur_luma(luma) + blur_chroma(perturbation - luma)
        return self.resample(self.batch.images + perturbation)

    def purify(self, tiles: Tensor) -> Tensor:
        # A GPU filters every tile, as a captured step can't branch on a tensor.
        if self.is_purified is None or (tiles.device.type == "cpu" and not self.is_purified.any()):
            return tiles
        return torch.where(self.is_purified, bilateral_filter(tiles), tiles)

    @cached_property
    def clean(self) -> Tensor:
        return self.resample(self.batch.images)

    @cached_property
    def purified_clean(self) -> Tensor:
        return self.purify(self.clean)


@dataclass(frozen=True)
class _Geometry:
    """Each patch's geometry in its own pixels. A pair of values is rows, then columns."""

    shapes: Tensor
    """`[N, 2]`"""
    zooms: Tensor
    """`[N, 2]`: the smallest and the largest usual zoom."""
    faces: Tensor | None
    """`[N, 3]`: each face's center and its width. None if the patches have no faces."""
    jpeg_blurs: tuple[GaussianBlur, GaussianBlur]


def build_view_sampler(
    spec: ViewSampler, batch: PatchBatch, tiling: Tiling, size: int, generator: Generator
) -> Callable[[Tensor], list[Views]]:
    """Return a function from a step's index to its views, one for each tile of `tiling`."""
    to_device = partial(torch.tensor, dtype=torch.float32, device=batch.images.device)
    patches, device = batch.patches, batch.images.device
    faces = [(*patch.face.center[::-1], patch.face.width) for patch in patches if patch.face]
    luma, chroma = (
        GaussianBlur([sigma * patch.scale for patch in patches], device) for sigma in _JPEG_SIGMAS
    )
    geometry = _Geometry(
        to_device([get_shape(patch.rgb) for patch in patches]),
        to_device([patch.zooms for patch in patches]),
        to_device(faces) if faces else None,
        (luma, chroma),
    )
    match spec:
        case FixedViews():
            frames = to_device([patch.frame_shape for patch in patches])
            # The tiles start on the latent grid of the center square, which trainers crop.
            first = -(-((frames - size).clamp(min=0) // 2) % LATENT_STRIDE)
            views = [
                _create_views(
                    batch, geometry, tiling, frames, first + to_device(index) * to_device(tiling.shape)
                )
                for index in product(*map(range, tiling.counts))
            ]
            return lambda _: views
        case RandomViews():
            return partial(sample_views, spec, batch, geometry, tiling, generator)


def sample_views(
    spec: RandomViews,
    batch: PatchBatch,
    geometry: _Geometry,
    tiling: Tiling,
    generator: Generator,
    step: Tensor,
) -> list[Views]:
    """Draw each patch's zoom, offset and purifier as tensors, without reading any on the host."""
    draws = torch.rand(len(batch.patches), 5, generator=generator, device=step.device)
    offset_draws, jitter_draws, sequence_draw = draws[:, :2], 2 * draws[:, 2:4] - 1, draws[:, 4:]
    zoom_draw = (step * _ZOOM_SEQUENCE + _SEQUENCE_JITTER * sequence_draw) % 1
    zoom = _select_zoom(spec, geometry, zoom_draw)
    shapes = (geometry.shapes * zoom).clamp(min=1)
    tile, counts = (
        torch.stack([torch.full_like(step, x) for x in pair]) for pair in (tiling.shape, tiling.counts)
    )
    if geometry.faces is None:
        cell = shapes / counts
        # Stretching the draw makes a tile touch the frame's borders in a third of the steps.
        first = (1.5 * offset_draws - 0.25).clamp(0, 1) * (cell - tile) + jitter_draws * LATENT_STRIDE / 2
        indices = product(*map(range, tiling.counts))
        starts = [first + torch.stack([cell[:, 0] * row, cell[:, 1] * column], 1) for row, column in indices]
    else:
        center, width = geometry.faces[:, :2] * zoom, geometry.faces[:, 2:] * zoom
        slack = (spec.face_region * width - tile).clamp(min=0)
        start = center - tile / 2 + (offset_draws - 0.5) * slack
        start = start.clamp(min=0).minimum(shapes - tile).maximum((shapes - tile).clamp(max=0) / 2)
        starts = [
            start + jitter_draws * (_FACE_JITTER * width).clamp(LATENT_STRIDE / 2, min(tiling.shape) / 4)
        ]
    is_purified = None
    if spec.bilateral_fraction:
        purifier_draw = ((step + 1) * _PURIFIER_SEQUENCE + _SEQUENCE_JITTER * sequence_draw) % 1
        is_purified = (purifier_draw < spec.bilateral_fraction).view(-1, 1, 1, 1)
    return [
        _create_views(batch, geometry, tiling, shapes, start, geometry.jpeg_blurs, is_purified)
        for start in starts
    ]


def _select_zoom(spec: RandomViews, geometry: _Geometry, draw: Tensor) -> Tensor:
    """Map `[N, 1]` draws in [0, 1) to zooms. The top of the range gives a head zooms past the usual ones."""
    smallest, largest = geometry.zooms[:, :1], geometry.zooms[:, 1:]
    usual_fraction = 1 if geometry.faces is None else 1 - spec.large_zoom_fraction
    usual = smallest * (largest / smallest) ** ((draw / usual_fraction).clamp(max=1) ** spec.zoom_exponent)
    excess = (draw - usual_fraction).clamp(min=0) / (1 - usual_fraction or 1)
    return usual * (excess * math.log(_LARGE_ZOOM_RATIO)).exp()


def _create_views(
    batch: PatchBatch,
    geometry: _Geometry,
    tiling: Tiling,
    scaled_shapes: Tensor,
    starts: Tensor,
    jpeg_blurs: tuple[GaussianBlur, GaussianBlur] | None = None,
    is_purified: Tensor | None = None,
) -> Views:
    """Create the tiles at `starts` in the patches resized to `scaled_shapes`. Both are `[N, 2]`."""
    rows, columns = (
        build_resampling_matrices(
            geometry.shapes[:, axis],
            scaled_shapes[:, axis],
            starts[:, axis],
            tiling.shape[axis],
            batch.images.shape[2 + axis],
        )[:, None]
        for axis in (0, 1)
    )
    zooms = scaled_shapes[:, 0] / geometry.shapes[:, 0]
    face_widths = None if geometry.faces is None else geometry.faces[:, 2] * zooms
    return Views(batch, rows, columns, jpeg_blurs, is_purified, face_widths)
