"""A showdown's second stage, on the device: protect, fine-tune and generate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hfadb.estimates.hardware import estimate_tflop_per_second
from hfadb.estimates.protect import estimate_protect_tflop
from hfadb.estimates.tflop import to_gflop
from hfadb.estimates.training import estimate_purifier_tflop
from hfadb.jobs.protect.engines import describe_method
from hfadb.jobs.showdown.prepare import RESULT_PATTERNS, ShowdownInputs
from hfadb.jobs.training.attacker import Attacker
from hfadb.jobs.training.generations import ImageFilter, protect_with_label, train_and_write
from hfadb.jobs.training.results import ResultPath, delete_result_files, describe_protection
from hfadb.metrics.answers import Answers
from hfadb.metrics.score import Score
from hfadb.models.device import describe_device, resolve_device
from hfadb.photo.write.encode import write_image
from hfadb.pixels.arrays import Pixels, crop_center_square, get_shape
from hfadb.progress import Job, ProgressTracker
from hfadb.purifiers import get_purifier

_OWN_COPIES = "The copies that were given."


@dataclass(frozen=True)
class Row:
    name: str
    photos: list[ResultPath]
    """The squares that the model was trained on."""
    pictures: list[ResultPath]
    """The generations."""
    withheld: int
    """The number of generations that `allow` rejected."""
    scores: list[Score] = field(default_factory=list)
    """Set by the last stage, as is `answers`."""
    answers: Answers = field(default_factory=Answers)


@dataclass(frozen=True)
class TrainedRows:
    inputs: ShowdownInputs
    protection: str
    details: dict[str, str]
    hardware: str
    rows: list[Row] = field(default_factory=list)
    generations: list[list[Pixels]] = field(default_factory=list)
    """Each row's `Generations.images`."""
    purified_clean: list[Pixels] = field(default_factory=list)
    """The clean photos after the purifier, as a control for its own marks."""


def train_rows(inputs: ShowdownInputs, allow: ImageFilter = lambda _: True) -> Job[TrainedRows]:
    """Train and write each `Row`, and yield it as a partial result. The clean row comes first."""
    settings, out, purifier = inputs.settings, inputs.out, get_purifier(inputs.purifier or "none")
    attacker = Attacker(settings, inputs.finetune, inputs.prompts, inputs.purifier_model)
    yield from attacker.load([purifier])
    delete_result_files(out, RESULT_PATTERNS)
    device, photo_count = resolve_device(settings.device), len(inputs.clean)
    details = {"Protection": _OWN_COPIES if inputs.own_copies else describe_protection(settings)}
    if inputs.purifier:
        details["Cleaner"] = f"{purifier.get_title(inputs.purifier_model, device)}: {purifier.description}."
    protection = _OWN_COPIES if inputs.own_copies else describe_method(settings)
    trained = TrainedRows(inputs, protection, details | attacker.describe_settings(), describe_device(device))

    shapes, face_counts = [*map(get_shape, inputs.to_protect)], [*map(len, inputs.faces)]
    protect_tflop = 0 if inputs.own_copies else estimate_protect_tflop(shapes, settings, face_counts)
    purify_tflop = 2 * photo_count * estimate_purifier_tflop(settings, inputs.purifier, inputs.purifier_model)
    tflop = (
        (3 if inputs.purifier else 2) * attacker.estimate_tflop(photo_count) + protect_tflop + purify_tflop
    )
    tracker = ProgressTracker(to_gflop(tflop), estimate=tflop / estimate_tflop_per_second(device))

    def add_row(name: str, photos: Sequence[Pixels]) -> Job[None]:
        label = f"{name.capitalize()} row"
        generations = yield from train_and_write(attacker, tracker, label, photos, out / name, allow)
        paths = [write_image(out / "trained-on" / f"{name}-{n}.png", rgb) for n, rgb in enumerate(photos)]
        trained.rows.append(Row(name, paths, generations.paths, generations.withheld_count))
        trained.generations.append(generations.images)
        yield tracker.get_progress(f"{label}: finished", partial=trained.rows[-1])

    yield from add_row("clean", inputs.clean)
    protected = inputs.own_copies
    if not protected:
        job = protect_with_label(
            "Protected row", inputs.to_protect, settings, inputs.references, inputs.faces
        )
        copies = yield from tracker.include(job, to_gflop(protect_tflop))
        protected = [crop_center_square(copy, settings.size) for copy in copies]
    yield from add_row("protected", protected)
    if inputs.purifier:
        purifying = attacker.purify([*protected, *inputs.clean], purifier)
        purified = yield from tracker.include(purifying, to_gflop(purify_tflop))
        trained.purified_clean.extend(purified[len(protected) :])
        yield from add_row("purified", purified[: len(protected)])
    return trained
