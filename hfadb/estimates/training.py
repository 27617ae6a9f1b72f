"""TFLOP estimates for purification, fine-tuning and generation."""

from collections.abc import Sequence

from hfadb.estimates.protect import estimate_protect_tflop
from hfadb.estimates.tflop import TFLOP, estimate_sample_tflop, estimate_training_step_tflop, get_area_factor
from hfadb.models.ddpm import resolve_ddpm_weights
from hfadb.models.device import resolve_device
from hfadb.models.registry import SMALL_DDPM
from hfadb.pixels.arrays import Shape
from hfadb.settings.options import Settings
from hfadb.settings.recipes import CLASS_STEPS, Finetune

_DDPM_PASSES = {"diffpure": 50, "gridpure": 450}


def estimate_showdown_tflop(
    settings: Settings,
    finetune: Finetune,
    purifier: str | None,
    shapes: Sequence[Shape],
    copies_given: bool,
    faces: Sequence[int] | None = None,
) -> float:
    """Estimate a showdown on photos of `shapes`. `faces` holds each photo's face count."""
    rows = (3 if purifier else 2) * estimate_finetune_tflop(settings, finetune, len(shapes))
    rows += get_area_factor(settings) * finetune.class_images * estimate_sample_tflop(settings, CLASS_STEPS)
    if settings.profile.face_crop:
        shapes, faces = [(settings.size, settings.size)] * len(shapes), None
    protection = 0 if copies_given else estimate_protect_tflop(shapes, settings, faces)
    return rows + 2 * len(shapes) * estimate_purifier_tflop(settings, purifier) + protection


def estimate_finetune_tflop(
    settings: Settings, finetune: Finetune, photo_count: int, prompt_count: int = 1
) -> float:
    """Estimate a fine-tune and its generations, excluding the generation of class images."""
    training = finetune.steps * estimate_training_step_tflop(
        settings, finetune.training, finetune.class_images
    )
    generation = prompt_count * estimate_generation_tflop(settings, finetune)
    return get_area_factor(settings) * (photo_count * TFLOP["encoder"] + training) + generation


def estimate_generation_tflop(settings: Settings, finetune: Finetune) -> float:
    """Estimate the generations for one prompt."""
    return (
        get_area_factor(settings) * finetune.samples * estimate_sample_tflop(settings, finetune.sampler_steps)
    )


def estimate_purifier_tflop(settings: Settings, purifier: str | None, model: str | None = None) -> float:
    """Estimate the purification of one training square."""
    small = resolve_ddpm_weights(model, resolve_device(settings.device)) == SMALL_DDPM
    return (
        get_area_factor(settings)
        * _DDPM_PASSES.get(purifier or "", 0)
        * TFLOP["small ddpm" if small else "ddpm"]
    )
