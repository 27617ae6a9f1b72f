"""The table of TFLOP for one pass through each network. `python -m benchmarks.count` checks it."""

import math

from hfadb.settings.options import Settings
from hfadb.settings.recipes import Training

TFLOP = {
    "encoder": 1.12,
    "encoder gradient": 2.27,
    "decoder": 2.51,
    "round trip gradient": 0.99,
    "unet": 0.80,
    "unet gradient": 1.73,
    "unet training": 2.41,
    "ddpm": 2.0,
    "small ddpm": 0.18,
}
"""One pass over one 512 px image. Other sizes are scaled by their area."""


def to_gflop(tflop: float) -> int:
    """Convert to whole GFLOP, the ticks of a `ProgressTracker` that spans different stages."""
    return math.ceil(1000 * tflop)


def estimate_training_step_tflop(settings: Settings, training: Training, class_images: int) -> float:
    """Estimate one training step at 512 px. With class images, the batch is twice as large."""
    image_count = 2 * training.batch if class_images else training.batch
    per_image = TFLOP["unet gradient" if training.rank else "unet training"]
    return image_count * settings.profile.unet_cost * per_image


def estimate_sample_tflop(settings: Settings, steps: int) -> float:
    passes = steps if settings.profile.guidance == 1 else 2 * steps
    return passes * settings.profile.unet_cost * TFLOP["unet"] + TFLOP["decoder"]


def get_area_factor(settings: Settings) -> float:
    return (settings.size / 512) ** 2
