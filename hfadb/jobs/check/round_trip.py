"""Render what a trainer gets: it sees only an image's latent, so the decoded latent is all it can learn."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import batched

import numpy as np
import torch

from hfadb.errors import translate_memory_errors
from hfadb.jobs.check.views import FRAME, HEAD, View, list_views
from hfadb.models.device import resolve_device
from hfadb.models.faces import Face
from hfadb.models.vae import load_decoder, load_encoder
from hfadb.photo.write.sheet import render_sheet
from hfadb.pixels.arrays import Pixels, get_shape, resize_array
from hfadb.pixels.tensors import create_generator, randn_like, to_rgb_array, to_tensor
from hfadb.progress import Job, ProgressTracker, Ticks
from hfadb.settings.options import Settings

STAGE = "Drawing what a trainer gets"
DISPLAY_SIZE = 256
_COLUMN_TITLES = ("Original", "Copy")
_VIEW_TITLES = {FRAME: "in the whole frame", HEAD: "cropped to the head"}
_SMALL_PAIRS_PER_ROW, _SMALL_SIDE = 4, 126
"""The layout of the faces that have a frame view only."""


@dataclass(frozen=True)
class Pair:
    """One view of one face after the VAE round trip, as two images of `DISPLAY_SIZE` pixels a side."""

    face: int
    view: str
    original: Pixels
    copy: Pixels

    @property
    def title(self) -> str:
        return f"Face {self.face}, {_VIEW_TITLES[self.view]}" if self.face else "The middle of the picture"


@dataclass(frozen=True)
class TrainerView:
    pairs: list[Pair]
    """Through the model's own VAE."""
    face_count: int
    """In the photo, whether they are shown or not."""
    size: int
    other_vaes: dict[str, list[Pair]] = field(default_factory=dict)
    """The first face's pairs through each of `Settings.vae`, by its source."""

    @property
    def caption(self) -> str:
        caption = f"What a trainer at {self.size} px gets from the original and from the copy"
        frame_count, head_count = (sum(pair.view == view for pair in self.pairs) for view in (FRAME, HEAD))
        if frame_count < self.face_count:
            return f"{caption}, for {frame_count} of {self.face_count} faces."
        if head_count < self.face_count:
            return f"{caption}; only some faces are cropped to the head."
        return f"{caption}."

    def sheet(self) -> Pixels:
        """Render a row for each face that has both views, the other faces smaller, and each further VAE."""
        large_faces = {pair.face for pair in self.pairs if pair.view == HEAD} or {self.pairs[0].face}
        large_rows = [[pair for pair in self.pairs if pair.face == face] for face in sorted(large_faces)]
        small = [pair for pair in self.pairs if pair.face not in large_faces]
        titles = [f"{title}, {_VIEW_TITLES[pair.view]}" for pair in large_rows[0] for title in _COLUMN_TITLES]
        parts = [
            render_sheet(self._label_rows(large_rows), titles, DISPLAY_SIZE, "" if small else self.caption)
        ]
        if small:
            rows = self._label_rows(batched(small, _SMALL_PAIRS_PER_ROW))
            small_titles = [*_COLUMN_TITLES] * min(len(small), _SMALL_PAIRS_PER_ROW)
            parts.append(render_sheet(rows, small_titles, _SMALL_SIDE, self.caption))
        for source, pairs in self.other_vaes.items():
            parts.append(render_sheet(self._label_rows([pairs]), titles, DISPLAY_SIZE, f"Through {source}."))
        width = max(part.shape[1] for part in parts)
        paddings = ([(0, 0), (0, width - part.shape[1]), (0, 0)] for part in parts)
        return np.vstack(
            [np.pad(part, pad, constant_values=255) for part, pad in zip(parts, paddings, strict=True)]
        )

    def _label_rows(self, groups: Iterable[Sequence[Pair]]) -> dict[str, list[Pixels]]:
        rows = {}
        for pairs in groups:
            numbers = ", ".join(dict.fromkeys(str(pair.face) for pair in pairs))
            label = f"Face {numbers}" if self.face_count > 1 or pairs[0].face > 1 else ""
            rows[label] = [rgb for pair in pairs for rgb in (pair.original, pair.copy)]
        return rows


def render_trainer_view(
    original: Pixels, copy: Pixels, faces: Sequence[Face], settings: Settings, first: Collection[int] = ()
) -> Job[TrainerView]:
    """Compress both images as a site does, and take each view of each face through the VAE and back.

    Pairs are labelled with `Face.number`. The faces whose numbers are in `first` lead, as in `list_views`.
    """
    device = resolve_device(settings.device)
    views = list_views(get_shape(original), faces, settings.size, device, first)
    leading_views = [view for view in views if view.face == views[0].face]
    tracker = ProgressTracker(2 * (len(views) + len(settings.vae) * len(leading_views)))
    with translate_memory_errors():
        pairs = yield from tracker.track(
            STAGE, _reconstruct_views(original, copy, views, settings.model, device)
        )
        other_vaes = {}
        for source in settings.vae:
            ticks = _reconstruct_views(original, copy, leading_views, source, device)
            other_vaes[source] = yield from tracker.track(STAGE, ticks)
    return TrainerView(pairs, len(faces), settings.size, other_vaes)


def reconstruct_tile(tile: Pixels, source: str | None, device: torch.device) -> Pixels:
    """Encode `tile` with the VAE `source`, sample the posterior as a trainer does, and decode the sample."""
    mean, log_variance = load_encoder(source, device)(to_tensor(tile, device)).chunk(2, dim=1)
    latent = mean + (log_variance / 2).exp() * randn_like(mean, create_generator(0, device))
    return to_rgb_array(load_decoder(source, device)(latent))


def reconstruct_for_display(tile: Pixels, source: str | None, device: torch.device) -> Pixels:
    """Run `reconstruct_tile`, and resize to `DISPLAY_SIZE`. Harm is measured on the result."""
    return resize_array(reconstruct_tile(tile, source, device), (DISPLAY_SIZE, DISPLAY_SIZE))


def _reconstruct_views(
    original: Pixels, copy: Pixels, views: Sequence[View], source: str | None, device: torch.device
) -> Ticks[list[Pair]]:
    pairs = []
    for view in views:
        tiles = []
        for rgb in (original, copy):
            tiles.append(reconstruct_for_display(view.crop(rgb, posted=True), source, device))
            yield
        pairs.append(Pair(view.face, view.name, *tiles))
    return pairs
