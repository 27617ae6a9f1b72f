"""Measure what a purifier leaves of one face's noise and harm."""

from dataclasses import dataclass, replace

from hfadb.jobs.check.noise import FaceProbe, measure_noise
from hfadb.jobs.check.round_trip import reconstruct_for_display
from hfadb.metrics.effect import compute_dino_distance
from hfadb.metrics.residual import compute_rms_difference
from hfadb.metrics.survival import grade_noise, round_figure
from hfadb.metrics.visibility import amplify_noise, extract_noise
from hfadb.models.device import resolve_device
from hfadb.pixels.arrays import Pixels
from hfadb.progress import Ticks
from hfadb.purifiers import get_purifier
from hfadb.purifiers.classical import crop_and_upscale
from hfadb.settings.options import Settings


@dataclass(frozen=True)
class Survival:
    """One face after one purifier. The original is purified too, so the purifier's own harm is excluded."""

    purifier: str
    verdict: str
    noise: float
    levels: float
    harm: float
    cleaned: Pixels
    """The copy's tile after the purifier."""
    trained: Pixels
    """The VAE round trip of `cleaned`."""
    left: Pixels
    """The remaining noise, amplified around mid-gray."""


def measure_purified(
    name: str,
    probe: FaceProbe,
    original: Pixels,
    copy: Pixels,
    settings: Settings,
    purifier_model: str | None,
) -> Ticks[Survival]:
    """Compress both aligned images as a site does, purify their tiles with `name`, and measure again."""
    device, purifier = resolve_device(settings.device), get_purifier(name)
    original = yield from purifier(
        probe.view.crop(original, posted=True), purifier_model, device, settings.seed
    )
    copy = yield from purifier(probe.view.crop(copy, posted=True), purifier_model, device, settings.seed)
    if probe.reference and name == "crop":  # It moves pixels, so the reference must move with them.
        probe = replace(
            probe, reference=(crop_and_upscale(probe.reference[0]), crop_and_upscale(probe.reference[1]))
        )
    noise = max(0.0, measure_noise(probe, original, copy, settings))
    yield
    trained, expected = (reconstruct_for_display(tile, settings.model, device) for tile in (copy, original))
    return Survival(
        purifier=name,
        verdict=grade_noise(noise, probe.method),
        noise=noise,
        levels=round_figure(compute_rms_difference(copy, original)),
        harm=round_figure(compute_dino_distance(trained, expected)),
        cleaned=copy,
        trained=trained,
        left=amplify_noise(extract_noise(original, copy)),
    )
