"""Check one copy: whether its noise is still there, and how much it harms what a trainer gets."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from hfadb.errors import translate_memory_errors
from hfadb.jobs.check.messages import build_advice, build_notes, describe_result
from hfadb.jobs.check.noise import FaceProbe, measure_faces
from hfadb.jobs.check.prepare import CheckInputs
from hfadb.jobs.check.purification import Survival, measure_purified
from hfadb.jobs.check.round_trip import Pair, TrainerView, render_trainer_view
from hfadb.jobs.check.views import View, list_views
from hfadb.metrics.effect import compute_dino_distance
from hfadb.metrics.survival import NOT_FOUND, FaceResult, is_noise_intact, round_figure, summarize_faces
from hfadb.metrics.visibility import Visibility, amplify_noise, extract_noise
from hfadb.models.device import describe_device, resolve_device
from hfadb.models.dino import load_dino
from hfadb.models.vae import load_encoder
from hfadb.models.vae_registry import resolve_vae
from hfadb.pixels.arrays import get_shape
from hfadb.progress import Job, Progress, ProgressTracker
from hfadb.purifiers import get_purifier
from hfadb.settings.options import DEFAULT_CHECK_PURIFIERS, Settings

_TICKS_PER_VAE, _TICKS_PER_PURIFIER = 12, 5
"""Relative to one tick for each face's noise."""
_IMAGE_FIELDS = ("picture", "cleaned", "trained", "left")


@dataclass(frozen=True)
class VaeResult:
    """The harm to the leading face after one VAE's round trip, as in `FaceResult`."""

    vae: str
    frame: float | None = None
    head: float | None = None


@dataclass(frozen=True)
class CheckReport:
    picture: TrainerView
    method: str
    """How the noise was measured: "exact" or "blind"."""
    verdict: str
    """Whether the noise is in the file."""
    harm: str
    """How much the noise spoils what a trainer gets."""
    tone: str
    passed: bool
    """Whether the noise survives, as `--strict` requires."""
    sentence: str
    advice: str
    faces: list[FaceResult]
    leading_face: int
    """The face that `survivals` and `vaes` are of: the largest with noise, or else the largest."""
    survivals: list[Survival]
    """The first row has no purifier, and repeats the leading face's figures."""
    vaes: list[VaeResult]
    visibility: Visibility
    size: int
    notes: list[str]
    encoder: str
    hardware: str

    def figures(self) -> dict[str, Any]:
        """Return every field but the images, as plain data."""
        return asdict(self, dict_factory=lambda items: {k: v for k, v in items if k not in _IMAGE_FIELDS})


def run_check(
    inputs: CheckInputs,
    settings: Settings,
    purifiers: Sequence[str] = DEFAULT_CHECK_PURIFIERS,
    purifier_model: str | None = None,
) -> Job[CheckReport]:
    """Measure the noise, render the trainer view and yield it, measure the harm on it, and try purifiers."""
    device, sources, pair = (
        resolve_device(settings.device),
        (settings.model, *settings.vae),
        inputs.noise.pair,
    )
    yield Progress("Loading the models")
    load_dino()
    for source in sources:
        load_encoder(source, device)
    titles = {
        name: get_purifier(name).get_title(purifier_model, device) for name in purifiers if name != "none"
    }
    for name in titles:
        get_purifier(name).load(purifier_model, device)

    drawing_ticks = _TICKS_PER_VAE * len(sources)
    tracker = ProgressTracker(
        len(inputs.noise.probes) + drawing_ticks + _TICKS_PER_PURIFIER * len(titles) + 1
    )
    with translate_memory_errors():
        faces = yield from tracker.track("Looking for the noise", measure_faces(inputs.noise, settings))
        noisy = [face.face for face in faces if face.verdict != NOT_FOUND]
        drawing = render_trainer_view(inputs.baseline, pair.copy, pair.faces, settings, noisy)
        picture = yield from tracker.include(drawing, drawing_ticks)
        yield tracker.get_progress("Measuring the harm", picture)

        views = list_views(get_shape(pair.copy), pair.faces, settings.size, device, noisy)
        faces = [replace(face, **_measure_harms(face.face, views, picture.pairs)) for face in faces]
        index = [face.face for face in faces].index(views[0].face)
        leading, probe = faces[index], inputs.noise.probes[index]
        vaes = [VaeResult(str(resolve_vae(settings.model).weights), leading.frame, leading.head)]
        for source, pairs in picture.other_vaes.items():
            vaes.append(
                VaeResult(str(resolve_vae(source).weights), **_measure_harms(leading.face, views, pairs))
            )
        survivals = [_build_unpurified_row(leading, probe, inputs, picture)]
        for name, title in titles.items():
            ticks = measure_purified(name, probe, inputs.baseline, pair.copy, settings, purifier_model)
            job = ProgressTracker().track(f"Cleaning: {title}", ticks)
            survivals.append((yield from tracker.include(job, _TICKS_PER_PURIFIER)))

    return CheckReport(
        picture,
        inputs.noise.method,
        *summarize_faces(faces),
        passed=is_noise_intact(faces),
        sentence=describe_result(
            faces, inputs.noise.method, {titles[row.purifier]: row.harm for row in survivals[1:]}
        ),
        advice=build_advice(faces, inputs.noise.method, inputs.noise.edits),
        faces=faces,
        leading_face=leading.face,
        survivals=survivals,
        vaes=vaes,
        visibility=inputs.visibility,
        size=settings.size,
        notes=build_notes(faces, pair),
        encoder=vaes[0].vae,
        hardware=describe_device(device),
    )


def _measure_harms(number: int, views: Sequence[View], pairs: Sequence[Pair]) -> dict[str, Any]:
    """Measure one face's harm, by view name, on the images that are shown. `pairs` follow `views`."""
    return {
        view.name: round_figure(compute_dino_distance(pair.copy, pair.original))
        for view, pair in zip(views, pairs, strict=False)
        if view.face == number and view.usable
    }


def _build_unpurified_row(
    face: FaceResult, probe: FaceProbe, inputs: CheckInputs, picture: TrainerView
) -> Survival:
    """Repeat the face's figures instead of measuring again, so that the two tables cannot disagree."""
    view, pair = probe.view, inputs.noise.pair
    shown = next(each for each in picture.pairs if (each.face, each.view) == (view.face, view.name))
    copy = view.crop(pair.copy)
    left = amplify_noise(extract_noise(view.crop(pair.original), copy))
    return Survival(
        "none", face.verdict, face.noise, face.levels, getattr(face, view.name), copy, shown.copy, left
    )
