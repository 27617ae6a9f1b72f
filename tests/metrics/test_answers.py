import cv2
import numpy as np
import pytest

from hfadb.jobs.showdown.report import judge_rows
from hfadb.jobs.showdown.train import Row
from hfadb.jobs.training.crops import crop_training_square, read_rgb
from hfadb.metrics.answers import Answers, compute_answers
from hfadb.metrics.generated import score_artifacts
from hfadb.metrics.score import ARTIFACTS, RECOGNISED, Score
from hfadb.metrics.verdict import compute_verdict
from hfadb.purifiers import classical
from hfadb.settings.options import Settings
from tests.images import COLLINS, HOPPER, create_textured_image


def create_scores(recognised, artifacts):
    return [Score(RECOGNISED, "net", recognised), Score(ARTIFACTS, "net", artifacts)]


def draw_patterns(image, corners):
    """Blend random colored strokes into the square between `corners`."""
    rng, strokes = np.random.default_rng(0), image.copy()
    for _ in range(90):
        start = rng.integers(*corners, 2)
        end = start + rng.integers(-8, 9, 2)
        cv2.line(strokes, start.tolist(), end.tolist(), rng.integers(80, 255, 3).tolist(), 2)
    return cv2.addWeighted(image, 0.3, strokes, 0.7, 0)


def test_only_patterns_on_the_face_count_as_spoiled():
    hopper, collins = (
        crop_training_square(read_rgb(p), Settings(model="mini"), "") for p in (HOPPER, COLLINS)
    )
    images = {
        "face": draw_patterns(hopper, (36, 96)),
        "no face": create_textured_image(128, 128),
        "background": draw_patterns(hopper, (0, 18)),
        "stranger": collins,
        "smoothed": classical.apply_bilateral_filter(hopper),
        "full photo": read_rgb(HOPPER),
    }
    clean = [score_artifacts([hopper])]
    answers = {name: compute_answers([score_artifacts([x])], clean, 1).spoiled for name, x in images.items()}
    assert answers == dict.fromkeys(images, "no") | {"face": "yes", "no face": "yes"}


@pytest.mark.parametrize(
    ("recognised", "artifacts", "expected"),
    [
        (0.5, 0.22, ("yes", "no")),
        (0.25, 0.24, ("sometimes", "slightly")),
        (0.125, 0.27, ("no", "yes")),
        (None, None, ("unknown", "unknown")),
    ],
)
def test_answers_are_relative_to_the_clean_row(recognised, artifacts, expected):
    assert compute_answers(create_scores(recognised, artifacts), create_scores(1, 0.2), 8) == Answers(
        *expected
    )


def test_the_verdict_takes_each_answer_from_the_least_favorable_row():
    rows = {"clean": create_scores(1, 0.1), "protected": create_scores(1, 0.4)}
    verdict = compute_verdict(rows, 8, [Answers("yes", "yes")])
    assert str(verdict).startswith("Recognised? Yes. Visibly spoiled? Yes. Verdict: person still learned.")
    assert "visibly spoiled" in verdict.advice
    verdict = compute_verdict(
        rows | {"purified": create_scores(0, 0.1)}, 8, [Answers("yes", "yes"), Answers("no", "no")]
    )
    assert verdict.answers == Answers("yes", "no") and "spoiled" not in verdict.advice


def test_a_purifiers_own_marks_do_not_count_as_spoiled():
    def get_answer(artifacts, purifier_rise):
        return compute_answers(create_scores(1, artifacts), create_scores(1, 0.2), 8, purifier_rise).spoiled

    assert [get_answer(0.3, 0), get_answer(0.3, 0.05), get_answer(0.4, 0.05)] == ["yes", "no", "yes"]


def test_a_showdown_measures_the_purifiers_own_marks_on_the_clean_photos():
    photo = crop_training_square(read_rgb(HOPPER), Settings(model="mini"), "")
    marked, rows = (
        draw_patterns(photo, (36, 96)),
        [Row(name, [], [], 0) for name in ("clean", "protected", "purified")],
    )
    scored, verdict = judge_rows(rows, [[photo], [marked], [marked]], [photo], Settings(), [marked])
    assert [row.answers.spoiled for row in scored] == ["no", "yes", "no"]
    assert verdict.answers.spoiled == "no"
