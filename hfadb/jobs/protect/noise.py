"""From images to their perturbations, on either engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hfadb.attack.patches import Patch, Window, extract_patches
from hfadb.attack.tiling import compute_head_tiling
from hfadb.attack.upsample import add_perturbation
from hfadb.errors import PhotoError, translate_memory_errors
from hfadb.estimates.protect import estimate_protect_tflop
from hfadb.jobs.protect.engines import resolve_schedule
from hfadb.jobs.protect.optimize import optimize_patches
from hfadb.models.faces import Face
from hfadb.pixels.arrays import Pixels, Shape, compute_frame_shape, get_shape, resize_array
from hfadb.pixels.tensors import to_array
from hfadb.progress import Job
from hfadb.settings.options import Settings

NO_FACE = (
    "No face was found, so the noise is spread over the whole picture's detail, which does far less"
    " for a face. If one was missed, mark it and protect the photo again."
)
SHARED_STEPS = "{} faces share the work, so each is spoiled less. Leave some out to give the rest more."


@dataclass(frozen=True)
class AttackInput:
    """All that the attack needs of an image. Its memory does not grow with the image's resolution."""

    shape: Shape
    patches: list[Patch]
    notes: list[str]

    @classmethod
    def from_image(
        cls, rgb: Pixels, settings: Settings, faces: Sequence[Face], skipped_faces: Sequence[Face] = ()
    ) -> Self:
        """Extract the preset's patches. `faces` are protected, and `skipped_faces` get no perturbation."""
        schedule, notes = resolve_schedule(settings), []
        if not settings.targets_faces:
            faces = skipped_faces = ()
        elif not faces and not skipped_faces:
            notes.append(NO_FACE)
        elif faces and resolve_schedule(settings, len(faces)).steps < schedule.steps:
            notes.append(SHARED_STEPS.format(len(faces)))
        tile_size = compute_head_tiling(schedule.views, settings.size).shape[0]
        patches = extract_patches(rgb, faces, skipped_faces, settings.recipe, settings.size, tile_size)
        return cls(get_shape(rgb), patches, notes)

    @property
    def head_count(self) -> int:
        return sum(patch.face is not None for patch in self.patches)


@dataclass(frozen=True)
class PatchNoise:
    window: Window
    levels: np.ndarray
    """The perturbation, `[h, w, 3]`."""
    epsilon: np.ndarray
    """`[h, w, 1]`"""


@dataclass(frozen=True)
class Noise:
    """The perturbation of one image."""

    shape: Shape
    """The image's."""
    patches: list[PatchNoise]
    settings: Settings
    notes: list[str]

    @property
    def levels(self) -> np.ndarray:
        """The perturbation of the whole image, `[H, W, 3]`, at the trainer's resolution or less."""
        return self._assemble([patch.levels for patch in self.patches])

    @property
    def limit(self) -> np.ndarray:
        """Each pixel's epsilon, `[H, W]`, at the resolution of `levels`."""
        epsilon = self._assemble([patch.epsilon for patch in self.patches])
        return epsilon[..., 0].clip(0, self.settings.budget.largest)

    def add_to(self, rgb: Pixels) -> float:
        """Add the perturbation to the image in place, and return the PSNR in dB."""
        upsampler, size = self.settings.recipe.upsampler, self.settings.size
        squared_sum = sum(
            add_perturbation(rgb[patch.window], patch.levels, upsampler, float(patch.epsilon.max()), size)
            for patch in self.patches
        )
        if not squared_sum:
            raise PhotoError("no pixel could be changed within this budget, so there is no protected copy")
        return 10 * math.log10(255**2 * rgb.size / squared_sum)

    def _assemble(self, maps: list[np.ndarray]) -> np.ndarray:
        """Sum the patches' maps into one map of the whole image."""
        shape = min(self.shape, compute_frame_shape(self.shape, self.settings.size))
        total = np.zeros((*shape, maps[0].shape[2]), np.float32)
        for patch, values in zip(self.patches, maps, strict=True):
            rows, columns = (
                slice(span.start * new // old, math.ceil(span.stop * new / old))
                for span, new, old in zip(patch.window, shape, self.shape, strict=True)
            )
            total[rows, columns] += np.atleast_3d(resize_array(values, get_shape(total[rows, columns])))
        return total


def estimate_attack_tflop(inputs: Sequence[AttackInput], settings: Settings) -> float:
    return estimate_protect_tflop(
        [each.shape for each in inputs],
        settings,
        [each.head_count for each in inputs],
        [len(each.patches) > each.head_count for each in inputs],
    )


def compute_noise(
    inputs: Sequence[AttackInput], settings: Settings, references: Sequence[Pixels], stage: str
) -> Job[list[Noise]]:
    """Optimize the perturbations of one group of images."""
    patches = [
        (patch, resolve_schedule(settings, each.head_count if patch.face else 0))
        for each in inputs
        for patch in each.patches
    ]
    with translate_memory_errors():
        runs = yield from optimize_patches(patches, references, settings, stage)
    results = {
        id(patch): PatchNoise(patch.window, to_array(levels), to_array(epsilon))
        for run in runs
        for patch, levels, epsilon in zip(
            run.batch.patches,
            run.batch.unbind(run.perturbation),
            run.batch.unbind(run.batch.epsilon),
            strict=True,
        )
    }
    return [
        Noise(each.shape, [results[id(patch)] for patch in each.patches], settings, each.notes)
        for each in inputs
    ]
