"""The two answers for a row of generations: is the person recognised, and is the face visibly spoiled?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hfadb.metrics.score import ARTIFACTS, RECOGNISED, Score

type Recognised = Literal["yes", "sometimes", "no", "unknown"]
type Spoiled = Literal["yes", "slightly", "no", "unknown"]

LEARNED_FRACTION = 0.5
"""A row has learned the person when at least this fraction of it is recognised."""
SIGNIFICANCE_LEVEL = 0.05
SLIGHTLY_SPOILED, SPOILED = 0.03, 0.06
"""Thresholds on the increase of the Artifacts score over the clean row's."""
_PURIFIER_GAIN = 2
"""A purifier's own marks raise the generations' score about this many times as much as the photos'."""


@dataclass(frozen=True)
class Answers:
    """Either answer is "unknown" when its metric has no value."""

    recognised: Recognised = "unknown"
    spoiled: Spoiled = "unknown"

    def __str__(self) -> str:
        return f"Recognised? {self.recognised.capitalize()}. Visibly spoiled? {self.spoiled.capitalize()}."


def compute_answers(
    scores: Sequence[Score], clean_scores: Sequence[Score], generation_count: int, purifier_rise: float = 0
) -> Answers:
    """Answer both questions for a row of `generation_count` images.

    `scores` are the row's and `clean_scores` the clean row's, both from `score_rows`. Where there is no clean
    row, pass `[score_artifacts(photos)]`. The recognizer that recognises the most images decides.
    `purifier_rise` is how much the row's purifier alone raises the clean photos' Artifacts score.
    """
    recognised: Recognised = "unknown"
    if fractions := _get_values(scores, RECOGNISED):
        fraction = max(fractions)
        rare = fraction == 0 or is_significantly_rare(fraction, generation_count)
        recognised = "yes" if fraction >= LEARNED_FRACTION else "no" if rare else "sometimes"
    spoiled: Spoiled = "unknown"
    if (values := _get_values(scores, ARTIFACTS)) and (clean := _get_values(clean_scores, ARTIFACTS)):
        increase = values[0] - clean[0] - _PURIFIER_GAIN * max(0, purifier_rise)
        spoiled = "yes" if increase >= SPOILED else "slightly" if increase >= SLIGHTLY_SPOILED else "no"
    return Answers(recognised, spoiled)


def combine_answers(rows: Sequence[Answers]) -> Answers:
    """Return the answers that are least favorable to the defense, over its rows."""
    return Answers(
        min((row.recognised for row in rows), key=["yes", "unknown", "sometimes", "no"].index),
        min((row.spoiled for row in rows), key=["no", "unknown", "slightly", "yes"].index),
    )


def is_significantly_rare(fraction: float, generation_count: int) -> bool:
    """Test whether `fraction` is below one half, with a one-sided binomial test."""
    count = round(fraction * generation_count)
    p_value = sum(math.comb(generation_count, k) for k in range(count + 1)) / 2**generation_count
    return p_value < SIGNIFICANCE_LEVEL


def _get_values(scores: Sequence[Score], metric: str) -> list[float]:
    return [score.value for score in scores if score.metric == metric and score.value is not None]
