from types import SimpleNamespace

import pytest

from hfadb.jobs.check.messages import build_advice, build_notes, describe_result
from hfadb.metrics.survival import FaceResult, grade_noise, summarize_faces

MARKED, SLIGHT, NONE = 0.6, 0.3, 0.05


def create_face(noise, frame, head, number=1, protected=True, swapped=False):
    return FaceResult(number, grade_noise(noise, "exact"), noise, 4, protected, swapped, frame, head)


GOOD_FACE, SKIPPED_FACE = create_face(0.9, None, MARKED), create_face(0, None, NONE, 2, protected=False)


@pytest.mark.parametrize(
    ("faces", "expected", "text"),
    [
        ([create_face(0.9, MARKED, MARKED)], ("survives", "marked", "good"), "gets a badly spoiled face."),
        ([GOOD_FACE], ("survives", "marked", "good"), "gets a badly spoiled face."),
        ([create_face(0.9, MARKED, None, 0)], ("survives", "marked", "good"), "badly spoiled picture."),
        ([create_face(0.9, MARKED, SLIGHT)], ("survives", "slight", "warn"), "recognisable face if it crops"),
        (
            [create_face(0.9, NONE, NONE)],
            ("survives", "none", "warn"),
            "this copy. A trainer gets much the same",
        ),
        ([create_face(0.3, MARKED, MARKED)], ("weakened", "marked", "warn"), "Only part"),
        ([create_face(0.0, MARKED, MARKED)], ("not found", "none", "bad"), "The noise is gone"),
        ([SKIPPED_FACE], ("not found", "none", "bad"), "The fresh copy has no noise on face 2."),
        ([GOOD_FACE, SKIPPED_FACE], ("survives", "marked", "warn"), "leaves face 2 unprotected."),
        (
            [GOOD_FACE, create_face(0, None, None, 2)],
            ("survives", "marked", "warn"),
            "No noise was found on face 2.",
        ),
        (
            [GOOD_FACE, create_face(0.3, None, MARKED, 2)],
            ("survives", "marked", "warn"),
            "part is left on face 2.",
        ),
    ],
)
def test_green_needs_both_answers_on_every_face_and_in_every_view(faces, expected, text):
    assert summarize_faces(faces) == expected
    assert text in describe_result(faces, "exact", {})


def test_the_blind_method_has_no_weakened_verdict_and_admits_its_limit():
    assert {grade_noise(percent / 100, "blind") for percent in range(300)} == {"not found", "survives"}
    faces = [create_face(0, NONE, NONE, protected=None)]
    assert describe_result(faces, "blind", {}).endswith("can't see.")
    assert describe_result(faces, "blind", {}).startswith("Check can't tell")
    assert "give Check the fresh copy" in build_advice(faces, "blind", [])
    assert "Protect the original again" not in build_advice(faces, "blind", [])


def test_the_purifiers_that_undo_the_harm_are_named():
    harms = {"Blur": NONE, "JPEG": SLIGHT}
    assert describe_result([GOOD_FACE], "exact", harms).endswith("undo the harm: Blur.")
    assert "Blur" not in describe_result([create_face(0.9, NONE, NONE)], "exact", harms)


@pytest.mark.parametrize(
    ("faces", "edits", "text"),
    [
        ([GOOD_FACE], ["cropped"], "Share this copy"),
        ([create_face(0.9, SLIGHT, SLIGHT)], ["cropped"], "higher strength"),
        ([create_face(0.9, NONE, NONE)], ["cropped"], "was cropped after"),
        ([create_face(0.3, NONE, NONE)], ["cropped", "shrunk"], "cropped and shrunk"),
        ([create_face(0, NONE, NONE)], [], "Do not rely"),
        ([GOOD_FACE, create_face(0, None, NONE, 2)], [], "Do not rely"),
        ([create_face(0, NONE, NONE, swapped=True)], [], "Swap them"),
        ([GOOD_FACE, SKIPPED_FACE], [], "To protect face 2 too"),
    ],
)
def test_the_advice_names_the_cause(faces, edits, text):
    assert text in build_advice(faces, "exact", edits)


def test_faces_that_were_not_measured_are_counted():
    assert "1 largest of 60 faces" in build_notes([GOOD_FACE], SimpleNamespace(faces=range(60), notes=[]))[0]
