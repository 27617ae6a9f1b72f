"""TFLOP estimates for protection."""

from collections.abc import Sequence

from hfadb.attack.tiling import Tiling, compute_frame_tiling, compute_head_tiling
from hfadb.estimates.tflop import TFLOP, estimate_sample_tflop, estimate_training_step_tflop, get_area_factor
from hfadb.jobs.protect.engines import list_vae_losses, resolve_schedule
from hfadb.models.vae_registry import resolve_vae
from hfadb.pixels.arrays import Shape, compute_frame_shape
from hfadb.settings.attack import Schedule
from hfadb.settings.options import Settings
from hfadb.settings.recipes import CLASS_STEPS

_FP32_FACTOR = 2
"""A VAE that must run in fp32 counts this many times."""


def estimate_protect_tflop(
    shapes: Sequence[Shape],
    settings: Settings,
    face_counts: Sequence[int] | None = None,
    has_frame_patches: Sequence[bool] | None = None,
) -> float:
    """Estimate one group of images, with any class images still to generate.

    By default each image has one face, which is large enough that the budget alone decides on a frame patch.
    """
    size, total, schedules = settings.size, 0.0, []
    for index, shape in enumerate(shapes):
        head_count = (face_counts[index] if face_counts else 1) if settings.targets_faces else 0
        if head_count:
            schedules.append(schedule := resolve_schedule(settings, head_count))
            total += head_count * _estimate_patch_tflop(
                settings, schedule, compute_head_tiling(schedule.views, size)
            )
        if has_frame_patches[index] if has_frame_patches else not head_count or settings.budget.background:
            schedules.append(schedule := resolve_schedule(settings, 0))
            tiling = compute_frame_tiling(schedule.views, compute_frame_shape(shape, size), size)
            total += _estimate_patch_tflop(settings, schedule, tiling)
    longest = max(schedules, key=lambda schedule: schedule.steps, default=resolve_schedule(settings))
    return total + _estimate_surrogate_tflop(settings, longest)


def _estimate_patch_tflop(settings: Settings, schedule: Schedule, tiling: Tiling) -> float:
    """Estimate all PGD steps on one patch."""
    step = settings.profile.unet_cost * TFLOP["unet gradient"] if schedule.surrogate else 0
    for source, weights in list_vae_losses(settings, schedule):
        spec = resolve_vae(source)
        vae = TFLOP["encoder gradient"]
        if weights.round_trip:
            vae += TFLOP["round trip gradient"] if spec.readout else 2 * TFLOP["decoder"]
        step += vae * (_FP32_FACTOR if spec.requires_fp32 else 1)
    return schedule.steps * step * tiling.pixel_count / 512**2


def _estimate_surrogate_tflop(settings: Settings, schedule: Schedule) -> float:
    """Estimate the surrogate's training, its class images and SimAC's search."""
    if not (surrogate := schedule.surrogate):
        return 0
    class_image_count = settings.profile.surrogate_class_images
    step = (
        estimate_training_step_tflop(settings, surrogate.training, class_image_count) + TFLOP["encoder"] / 2
    )
    class_images = class_image_count * estimate_sample_tflop(settings, CLASS_STEPS)
    search = surrogate.simac_bands * settings.profile.unet_cost * TFLOP["unet gradient"]
    return get_area_factor(settings) * (schedule.training_steps * step + class_images + search)
