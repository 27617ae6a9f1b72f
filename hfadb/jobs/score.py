"""Score any trainer's generations against clean photos, with the showdown's metrics and answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hfadb.errors import translate_memory_errors
from hfadb.jobs.training.crops import read_rgb
from hfadb.metrics.answers import Answers, compute_answers
from hfadb.metrics.score import SIMILARITY, Score
from hfadb.metrics.verdict import Verdict, compute_verdict
from hfadb.photo.paths import ImageSource, label_errors
from hfadb.pixels.arrays import Pixels
from hfadb.progress import Job, Progress

type LabeledSources = Sequence[tuple[str, ImageSource]]
"""The result of `collect_labeled_sources`."""


@dataclass(frozen=True)
class ScoredGenerations:
    generation_count: int
    scores: list[Score]
    answers: Answers

    @property
    def likeness(self) -> float | None:
        """DINOv2's mean cosine similarity to the photos. None if the network can't be loaded."""
        return next(score.value for score in self.scores if score.metric == SIMILARITY)

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `hfadb score --json` prints."""
        return {
            "likeness": self.likeness,
            "recognised": self.answers.recognised,
            "spoiled": self.answers.spoiled,
            "generation_count": self.generation_count,
            "scores": {score.name: score.value for score in self.scores},
        }


@dataclass(frozen=True)
class ScoreReport(ScoredGenerations):
    """`answers.spoiled` is relative to `baseline` if there is one, or else to the photos."""

    photo_count: int
    baseline: ScoredGenerations | None
    verdict: Verdict | None
    """The showdown's verdict, with `baseline` as its clean row. None without a baseline."""
    warnings: list[str]
    """Why any score has no value."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "photo_count": self.photo_count,
            "baseline": self.baseline and self.baseline.to_dict(),
            "outcome": self.verdict and self.verdict.outcome,
            "warnings": self.warnings,
        }


def score_generations(
    photos: LabeledSources, generations: LabeledSources, baseline: LabeledSources, has_face: bool
) -> Job[ScoreReport]:
    """Score `generations` and `baseline`, which may be empty. Images may have any size and aspect ratio."""
    yield Progress("Reading the images")
    with translate_memory_errors():
        clean, images, baseline_images = map(_read_images, (photos, generations, baseline))
    yield Progress("Scoring the generations")
    from hfadb.metrics.generated import score_artifacts, score_rows  # imports torch, so it follows the reads

    with translate_memory_errors():
        scores, *other_rows = score_rows([row for row in (images, baseline_images) if row], clean, has_face)
        reference_scores = [score_artifacts(clean)] if has_face else []
    scored_baseline = verdict = None
    answers = compute_answers(scores, other_rows[0] if other_rows else reference_scores, len(generations))
    if other_rows:
        [baseline_scores] = other_rows
        baseline_answers = compute_answers(baseline_scores, reference_scores, len(baseline))
        scored_baseline = ScoredGenerations(len(baseline), baseline_scores, baseline_answers)
        verdict = compute_verdict(
            {"clean": baseline_scores, "protected": scores}, len(generations), [answers]
        )
    return ScoreReport(
        generation_count=len(generations),
        scores=scores,
        answers=answers,
        photo_count=len(photos),
        baseline=scored_baseline,
        verdict=verdict,
        warnings=_describe_missing_scores([score for row in (scores, *other_rows) for score in row]),
    )


def _read_images(sources: LabeledSources) -> list[Pixels]:
    images = []
    for label, source in sources:
        with label_errors(label):
            images.append(read_rgb(source))
    return images


def _describe_missing_scores(scores: Sequence[Score]) -> list[str]:
    """Return one message per reason, with the names of the scores that it applies to."""
    names: dict[str, dict[str, None]] = {}
    for score in scores:
        if score.reason:
            names.setdefault(score.reason, {})[score.name] = None
    return [f"Missing: {', '.join(group)}. {reason}" for reason, group in names.items()]
