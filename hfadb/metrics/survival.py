"""Check's two answers, graded from its two measures. docs/benchmarks.md says how the thresholds were set."""

from collections.abc import Sequence
from dataclasses import dataclass

METHODS = EXACT, BLIND = "exact", "blind"
VERDICTS = NOT_FOUND, WEAKENED, SURVIVES = "not found", "weakened", "survives"
HARMS = NONE, SLIGHT, MARKED = "none", "slight", "marked"
GOOD, WARN, BAD = "good", "warn", "bad"

NOISE_THRESHOLDS = {EXACT: (0.2, 0.5), BLIND: (1, 1)}
"""The minimum noise for `weakened` and for `survives`. The blind method cannot tell a trace from a filter."""
HARM_THRESHOLDS = 0.15, 0.45
"""The minimum harm for `slight` and for `marked`."""


@dataclass(frozen=True)
class FaceResult:
    face: int
    """From 1, as `hfadb faces` lists the original's. It is 0 for the center of an image with no face."""
    verdict: str
    noise: float
    levels: float
    protected: bool | None = None
    """Whether the fresh copy has noise on this face. None with the blind method."""
    swapped: bool = False
    """Whether the blind method found noise in the original instead."""
    frame: float | None = None
    """The harm in the whole frame. None if the face is too small there, or if it was not measured."""
    head: float | None = None
    """The harm in a crop of the head. None if it was not measured."""

    @property
    def harm(self) -> str | None:
        """The grade of the view with the least harm, since the trainer chooses the view."""
        harms = [harm for harm in (self.frame, self.head) if harm is not None]
        return grade_harm(min(harms)) if harms else None


def round_figure(value: float) -> float:
    """Round to the precision that is shown, before grading, so that no figure contradicts its grade."""
    return round(value, 2)


def grade_noise(noise: float, method: str) -> str:
    return VERDICTS[sum(noise >= threshold for threshold in NOISE_THRESHOLDS[method])]


def grade_harm(harm: float) -> str:
    return HARMS[sum(harm >= threshold for threshold in HARM_THRESHOLDS)]


def get_best_verdict(faces: Sequence[FaceResult]) -> str:
    return max((face.verdict for face in faces), key=VERDICTS.index)


def is_noise_intact(faces: Sequence[FaceResult]) -> bool:
    """Return whether the noise survives on some face, and on each that is known to have had any."""
    is_lost = any(face.protected and face.verdict != SURVIVES for face in faces)
    return get_best_verdict(faces) == SURVIVES and not is_lost


def summarize_faces(faces: Sequence[FaceResult]) -> tuple[str, str, str]:
    """Return the best face's verdict, the least harm among faces with noise, and the tone.

    The tone is `GOOD` only if every face has `SURVIVES`, and every measured harm is `MARKED`.
    """
    verdict = get_best_verdict(faces)
    harms = [face.harm for face in faces if face.harm and face.verdict != NOT_FOUND]
    harm = min(harms, key=HARMS.index, default=NONE)
    if all(face.verdict == SURVIVES for face in faces) and harm == MARKED:
        return verdict, harm, GOOD
    return verdict, harm, BAD if verdict == NOT_FOUND else WARN
