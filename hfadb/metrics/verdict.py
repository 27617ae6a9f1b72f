"""The verdict that a showdown's scores support."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hfadb.metrics.answers import LEARNED_FRACTION, Answers, combine_answers, is_significantly_rare
from hfadb.metrics.score import ARTIFACTS, IDENTITY, RECOGNISED, SIMILARITY, Score

INCONCLUSIVE, COST_RAISED, STILL_LEARNED = "inconclusive", "cost raised", "person still learned"
MIN_CLEAN_SIMILARITY = 0.65
"""DINOv2's typical similarity between two people in one studio. The clean row must reach it."""
MAX_REMAINING_FRACTION = 0.5
"""The largest fraction of the clean row's score that a successful defense may leave. It applies to DINOv2
too: faces stayed recognisable after its similarity fell by a third."""

type ScoresByRow = Mapping[str, Sequence[Score]]
type ValuesByRow = dict[str, float]
"""One score's value in each row, the clean row first."""

_FINDINGS = {
    "learned": (STILL_LEARNED, "Raise the strength, or keep these photos private."),
    "unclear": (INCONCLUSIVE, "Chance could explain this few. Raise the strength, or draw more pictures."),
    "unlearned": (COST_RAISED, "This is one small run, and an abuser can do better: post only the copies."),
    "no control": (INCONCLUSIVE, "The clean row did not learn the subject. Give more photos or steps."),
    "no network": (INCONCLUSIVE, "No network could tell who is in the pictures, so judge them by eye."),
}
"""Each finding's outcome and advice, by priority: the first that any network reports is the verdict."""
_SPOILED_BUT_LEARNED = (
    "The pictures are visibly spoiled, but the person can still be picked out in them."
    " If that matters, keep these photos private."
)


@dataclass(frozen=True)
class Verdict:
    outcome: str
    """Depends on recognition alone."""
    reason: str
    advice: str = ""
    """What the user should do next."""
    answers: Answers = field(default_factory=Answers)
    """The least favorable answers among the defended rows."""

    def __str__(self) -> str:
        return f"{self.answers} Verdict: {self.outcome}. {self.reason} {self.advice}".strip()


def compute_verdict(rows: ScoresByRow, generation_count: int, row_answers: Sequence[Answers] = ()) -> Verdict:
    """Judge a defense by its worst row and recognizer. `rows` holds "clean" and the defended rows.

    `row_answers` are those of the defended rows.
    """
    recognised, similarities = _collect_values(rows, RECOGNISED), _collect_values(rows, SIMILARITY)
    sentences = [
        f"{network} recognises the person in {_format_values(values, '{:.0%} of')}."
        for network, values in recognised.items()
    ]
    sentences += _describe_identity_shift(rows)
    sentences += [
        f"Unnatural patterns on the face score {_format_values(values, '{:.2f} in')}."
        for values in _collect_values(rows, ARTIFACTS).values()
    ]
    sentences += [
        f"{network}'s similarity is {_format_values(values, '{:.2f} in')}."
        for network, values in similarities.items()
    ]
    findings = {_judge_recognition(values, generation_count) for values in recognised.values()}
    if similarities and not recognised:
        sentences.append("No face was compared, so this judges the pictures' look alone.")
        findings = set(map(_judge_similarity, similarities.values()))
        if any(score.metric == RECOGNISED for score in rows["clean"]):
            findings.discard("unlearned")  # low similarity does not imply that the identity is gone
    outcome, advice = _FINDINGS[min(findings, key=list(_FINDINGS).index, default="no network")]
    answers = combine_answers(row_answers or [Answers()])
    if outcome == STILL_LEARNED and answers.spoiled == "yes":
        advice = _SPOILED_BUT_LEARNED
    return Verdict(outcome, " ".join(sentences), advice, answers)


def _judge_recognition(fractions: ValuesByRow, generation_count: int) -> str:
    clean, *defended = fractions.values()
    worst = max(defended)
    if worst >= LEARNED_FRACTION:
        return "learned"
    rare = is_significantly_rare(worst, generation_count)
    if clean < LEARNED_FRACTION:  # this recognizer cannot pass a defense, but its matches still count
        return "unclear" if worst and not rare else "no control"
    return "unlearned" if rare and worst <= MAX_REMAINING_FRACTION * clean else "unclear"


def _judge_similarity(similarities: ValuesByRow) -> str:
    clean, *defended = similarities.values()
    if clean < MIN_CLEAN_SIMILARITY:
        return "no control"
    return "unlearned" if max(defended) <= MAX_REMAINING_FRACTION * clean else "learned"


def _describe_identity_shift(rows: ScoresByRow) -> list[str]:
    """Return one sentence per recognizer on how far each row moved from the clean row to a stranger."""
    strangers = {score.network: score.stranger for score in rows["clean"] if score.metric == IDENTITY}
    sentences = []
    for network, identity in _collect_values(rows, IDENTITY).items():
        clean, stranger = identity.pop("clean"), strangers[network]
        if stranger is None or clean <= stranger:
            continue
        shifts = {
            row: min(1, max(0, (clean - value) / (clean - stranger))) for row, value in identity.items()
        }
        text = _format_values(shifts, "{:.0%} of the way in")
        sentences.append(f"By {network}, the faces moved towards a stranger's: {text}.")
    return sentences


def _collect_values(rows: ScoresByRow, metric: str) -> dict[str, ValuesByRow]:
    """Group a metric's values by network, for the networks that gave a value in every row."""
    by_network: dict[str, ValuesByRow] = {}
    for row in sorted(rows, key=lambda name: name != "clean"):
        for score in rows[row]:
            if score.metric == metric and score.value is not None:
                by_network.setdefault(score.network, {})[row] = score.value
    return {network: values for network, values in by_network.items() if len(values) == len(rows)}


def _format_values(values: ValuesByRow, template: str) -> str:
    *others, last = (f"{template.format(value)} the {row} row" for row, value in values.items())
    return f"{', '.join(others)} and {last}" if others else last
