"""Showdowns on the miniature, which has trained weights."""

import pickle

import numpy as np
import pytest
from PIL import Image

import hfadb
from hfadb.jobs.showdown.pairs import OTHER_SCALE
from hfadb.jobs.showdown.prepare import (
    NEW_NOISE,
    NO_PROMPTS,
    prepare_showdown,
    resolve_showdown_settings,
)
from hfadb.jobs.showdown.report import ShowdownReport
from hfadb.jobs.training.crops import require_faces
from hfadb.jobs.training.results import read_example
from hfadb.metrics.verdict import compute_verdict
from hfadb.models.faces import detect_faces
from hfadb.photo.read.loader import read_photo
from hfadb.pixels.arrays import get_shape, resize_array, scale_shape, to_pixels
from hfadb.progress import run_job
from hfadb.settings.options import Settings
from tests.images import COLLINS, HOPPER, ROOT, create_textured_image, read_pixels, save_image

CPU = Settings(device="cpu")


def get_values(row):
    return {score.name: score.value for score in row.scores}


def test_it_learns_a_person_from_one_photo_and_less_well_from_a_protected_one(tmp_path):
    options = {"steps": 12, "train_steps": 30, "samples": 2}
    report = hfadb.showdown(COLLINS, tmp_path, device="cpu", preset="strong", **options)
    clean, protected = map(get_values, report.rows)
    assert clean["Recognised (dlib ResNet)"] >= 0.75
    assert protected["Identity (dlib ResNet)"] < clean["Identity (dlib ResNet)"] - 0.01
    assert protected["Similarity (DINOv2)"] < clean["Similarity (DINOv2)"] - 0.1
    assert "did not learn" not in report.verdict.advice
    assert "miniature" in report.model and "128 px" in report.list_footnotes()[-1]
    assert {Image.open(path).size for row in report.rows for path in row.photos + row.pictures} == {
        (128, 128)
    }


def test_the_miniature_is_the_default_only_for_a_person_on_a_cpu():
    assert (resolve_showdown_settings(CPU).model, resolve_showdown_settings(CPU).size) == ("mini", 128)
    for settings in (Settings(device="cpu", model="mine"), Settings(device="cpu", subject="style")):
        assert resolve_showdown_settings(settings) == settings


@pytest.mark.parametrize(
    ("options", "message"), [({"size": 256}, "128 px only"), ({"subject": "style"}, "faces only")]
)
def test_unsupported_settings_are_rejected(tmp_path, options, message):
    with pytest.raises(hfadb.SettingsError, match=message):
        hfadb.showdown(HOPPER, tmp_path, model="mini", **options)


def test_a_photo_without_a_face_is_rejected_by_name(tmp_path):
    with pytest.raises(hfadb.PhotoError, match=r"No face was found in wall\.png"):
        hfadb.showdown(
            [HOPPER, save_image(tmp_path / "wall.png", create_textured_image(300, 300))],
            tmp_path,
            device="cpu",
        )


def test_require_faces_rejects_a_photo_without_a_face(tmp_path):
    require_faces([HOPPER])
    with pytest.raises(hfadb.PhotoError, match=r"No face was found in wall\.png"):
        require_faces([HOPPER, save_image(tmp_path / "wall.png", create_textured_image(300, 300))])


def test_a_cropped_copy_is_trained_on_beside_the_same_part_of_its_original(tmp_path):
    copy = save_image(tmp_path / "copy.png", read_photo(HOPPER).rgb[40:480, 30:470] ^ 1)
    inputs = run_job(prepare_showdown(HOPPER, tmp_path / "out", CPU, protected=copy))
    assert 0 < np.abs(inputs.own_copies[0].astype(int) - inputs.clean[0]).mean() < 1.5


def test_each_photo_is_cropped_to_its_face(tmp_path):
    inputs = pickle.loads(
        pickle.dumps(run_job(prepare_showdown([COLLINS, HOPPER], tmp_path, CPU, prompts=["a cat"])))
    )
    for crop, [stored] in zip(inputs.clean, inputs.faces, strict=True):
        [face] = detect_faces(crop)
        assert (*stored.center, stored.width) == pytest.approx((*face.center, face.width), abs=7)
        assert 128 / face.width == pytest.approx(1.85, abs=0.2)
        assert face.center == pytest.approx((64, 70), abs=6)
    assert inputs.notes == [NEW_NOISE, NO_PROMPTS]


@pytest.mark.parametrize(("grain", "notes"), [(1, [OTHER_SCALE]), (4, [])])
def test_given_copies_are_used_as_they_are_with_a_note_on_their_scale(tmp_path, grain, notes):
    head = resize_array(run_job(prepare_showdown(HOPPER, tmp_path, CPU)).clean[0], (512, 512))
    noise = np.random.default_rng(0).normal(0, 5, (*scale_shape(get_shape(head), 1 / grain), 3))
    copy = to_pixels(head + resize_array(noise, get_shape(head)))
    photo, given = save_image(tmp_path / "photo.png", head), save_image(tmp_path / "copy.png", copy)
    inputs = run_job(prepare_showdown(photo, tmp_path, CPU, protected=given))
    assert np.array_equal(inputs.own_copies[0], resize_array(copy, (128, 128)))
    assert inputs.notes == notes


def test_protect_attacks_it_at_its_own_size(tmp_path):
    photo = save_image(tmp_path / "photo.png", create_textured_image(128, 128))
    [copy] = hfadb.protect(photo, tmp_path / "out", model="mini", engine="aspl", steps=1).copies
    assert Settings(model="mini").size == 128
    assert (read_pixels(copy.path) != read_pixels(photo)).any()


def test_evaluate_needs_four_photos_of_a_person(tmp_path):
    hopper = read_photo(HOPPER).rgb
    for person, count in {"grace": 4, "few": 3}.items():
        for index in range(count):
            save_image(tmp_path / "people" / person / f"{index}.png", hopper[8 * index :])
    cell = {"defences": ["none"], "purifiers": ["none"], "train_steps": 1, "samples": 1}
    report = hfadb.evaluate(tmp_path / "people", tmp_path / "out", model="mini", **cell)
    assert report.people == ["grace"] and "has 3 of 4" in report.skipped[0]
    table = report.table.read_text()
    assert "miniature" in table and "Scored against their training photos" in table and "Paper's" not in table


def test_the_example_is_complete():
    example = read_example(ShowdownReport, ROOT / "assets/showdown")
    assert [(row.name, len(row.pictures)) for row in example.rows] == [
        ("clean", 8),
        ("protected", 8),
        ("purified", 8),
    ]
    assert all(path.is_file() for row in example.rows for path in row.photos + row.pictures)
    scores, answers = (
        {row.name: row.scores for row in example.rows},
        [row.answers for row in example.rows[1:]],
    )
    assert example.verdict == compute_verdict(scores, 8, answers)
    assert (example.verdict.outcome, example.verdict.answers.spoiled) == ("cost raised", "yes")
    assert "miniature" in example.caveat and "Preset strong" in example.protection
