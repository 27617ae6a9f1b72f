"""Measure the noise on each face: exactly if the fresh copy is given, and otherwise blindly."""

from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from hfadb.errors import PhotoError
from hfadb.jobs.check.align import FULL_COVERAGE, AlignedPair
from hfadb.jobs.check.compression import JPEG_BLOCK, match_compression
from hfadb.jobs.check.views import HEAD, View, list_regions, select_noise_view
from hfadb.metrics.residual import compute_rms_difference, measure_median_amplitude, measure_retained_fraction
from hfadb.metrics.survival import BLIND, EXACT, SURVIVES, FaceResult, grade_noise, round_figure
from hfadb.models.faces import Face
from hfadb.photo.write.encode import JPEG_QUALITY, POST_QUALITY, encode_image
from hfadb.pixels.arrays import Pixels, get_shape, limit_long_side
from hfadb.progress import Ticks
from hfadb.settings.options import Settings

_MIN_AMPLITUDE, _AMPLITUDE_SIDE = 0.6, 256
"""A face is perturbed from this many levels, at this side at most. Rounding to 8 bits gives about 0.3."""
_OUTPUT_JPEGS = ((JPEG_QUALITY, "4:4:4"), (POST_QUALITY, "4:2:0"))
"""The quality and subsampling of each JPEG that protect writes."""
_COVERAGE_TOLERANCE = 0.02
_CLOSE_CROP_FACTOR = 1.2
_SMALL_FACE_FRACTION = 0.4
"""Of the trainer's size. A face that is resized to less loses much of its noise."""


@dataclass(frozen=True)
class FaceProbe:
    """Where one face's noise is measured, and what the fresh copy holds there, if that is given."""

    view: View
    protected: bool | None = None
    """Whether the fresh copy has noise on this face."""
    reference: tuple[Pixels, Pixels] | None = None
    """The view's tiles of the original and of the fresh copy."""

    @property
    def method(self) -> str:
        return EXACT if self.reference else BLIND


@dataclass(frozen=True)
class NoiseInputs:
    pair: AlignedPair
    probes: list[FaceProbe]
    edits: list[str]
    """The changes of geometry that can cost the copy its noise, such as "cropped"."""

    @property
    def method(self) -> str:
        return self.probes[0].method

    @cached_property
    def baseline(self) -> Pixels:
        """The aligned original, compressed as the copy was."""
        return match_compression(self.pair.original, self.pair.copy)


def build_noise_inputs(pair: AlignedPair, fresh_pair: AlignedPair | None, size: int) -> NoiseInputs:
    """Choose each face's view for a trainer at `size` pixels. Both pairs are aligned with one original."""
    shape = get_shape(pair.copy)
    regions = list_regions(shape, pair.faces)
    views = [select_noise_view(shape, region, size) for region in regions]
    edits = _list_edits(pair, fresh_pair, size)
    if not fresh_pair:
        return NoiseInputs(pair, [*map(FaceProbe, views)], edits)
    overhang = (pair.corners - fresh_pair.corners) * [[-1], [1]] / np.ptp(fresh_pair.corners, axis=0)
    if overhang.max() > _COVERAGE_TOLERANCE:
        raise PhotoError("The copy shows more of the photo than the fresh copy, so it was not made from that")
    probes = [
        _build_probe(pair, fresh_pair, region, view) for region, view in zip(regions, views, strict=True)
    ]
    return NoiseInputs(pair, probes, edits)


def measure_faces(inputs: NoiseInputs, settings: Settings) -> Ticks[list[FaceResult]]:
    """Measure each probe's noise, with one tick for each. The exact method does not import torch."""
    pair, results = inputs.pair, []
    for probe in inputs.probes:
        original, copy = probe.view.crop(pair.original), probe.view.crop(pair.copy)
        baseline = original if probe.reference else probe.view.crop(inputs.baseline)
        signed_noise = measure_noise(probe, baseline, copy, settings)
        result = FaceResult(
            face=probe.view.face,
            verdict=grade_noise(signed_noise, probe.method),
            noise=max(0.0, signed_noise),
            levels=round_figure(compute_rms_difference(copy, original)),
            protected=probe.protected,
            swapped=grade_noise(-signed_noise, probe.method) == SURVIVES,
        )
        results.append(result)
        yield
    return results


def measure_noise(probe: FaceProbe, original: Pixels, copy: Pixels, settings: Settings) -> float:
    """Return the noise figure of the tile `copy`, rounded as it is shown. Every table uses this function.

    The blind figure is negative if the noise is in `original` instead.
    """
    if probe.reference:
        return round_figure(measure_retained_fraction(*probe.reference, copy)) if probe.protected else 0.0
    from hfadb.jobs.check.blind import estimate_noise  # imports torch

    return round_figure(estimate_noise(original, copy, probe.view.name == HEAD, settings))


def _build_probe(pair: AlignedPair, fresh_pair: AlignedPair, region: Face, view: View) -> FaceProbe:
    """Crop the reference at the fresh copy's own resolution, so that downscaling counts as a loss."""

    def to_fresh_pixels(corners: np.ndarray) -> np.ndarray:
        mapped = (corners / pair.scale + pair.corners[0] - fresh_pair.corners[0]) * fresh_pair.scale
        size = np.array(fresh_pair.copy.shape[1::-1])
        return mapped.clip([[0, 0], [1, 1]], [size - 1, size])

    fresh_view = replace(view, box=tuple(to_fresh_pixels(np.reshape(view.box, (2, 2))).ravel().tolist()))
    face_corners = to_fresh_pixels(np.add.outer([-region.width / 2, region.width / 2], region.center))
    reference = fresh_view.crop(fresh_pair.original), fresh_view.crop(fresh_pair.copy)
    return FaceProbe(view, _is_perturbed(fresh_pair, face_corners), reference)


def _is_perturbed(pair: AlignedPair, corners: np.ndarray) -> bool:
    """Return whether the copy differs from the original inside `corners` by more than protect's JPEGs do."""
    (left, top), (right, bottom) = (
        corners[0].astype(int) // JPEG_BLOCK * JPEG_BLOCK,
        np.ceil(corners[1]).astype(int),
    )
    original, copy = pair.original[top:bottom, left:right], pair.copy[top:bottom, left:right]
    candidates = [original]
    for quality, subsampling in _OUTPUT_JPEGS:
        data = encode_image(Image.fromarray(original), "JPEG", quality=quality, subsampling=subsampling)
        candidates.append(np.asarray(Image.open(BytesIO(data))))
    closest = min(candidates, key=lambda candidate: cv2.norm(candidate, copy, cv2.NORM_L1))
    face = np.s_[int(corners[0, 1]) - top :, int(corners[0, 0]) - left :]
    tiles = (limit_long_side(rgb[face], _AMPLITUDE_SIDE) for rgb in (closest, copy))
    return measure_median_amplitude(*tiles) >= _MIN_AMPLITUDE


def _list_edits(pair: AlignedPair, fresh_pair: AlignedPair | None, size: int) -> list[str]:
    """List how the copy was cropped or shrunk from the fresh copy, or else from the original."""
    height, width = get_shape(pair.copy)
    source_side = np.ptp(fresh_pair.corners, axis=0).min() if fresh_pair else min(pair.original_shape)
    is_shrunk = pair.scale.max() < FULL_COVERAGE * (fresh_pair.scale.max() if fresh_pair else 1)
    is_small = pair.faces[0].width < _SMALL_FACE_FRACTION * size if pair.faces else min(height, width) < size
    edits = {
        "cropped": source_side > _CLOSE_CROP_FACTOR * np.ptp(pair.corners, axis=0).min(),
        f"shrunk to {width} x {height}": is_shrunk and is_small,
    }
    return [edit for edit, applies in edits.items() if applies]
