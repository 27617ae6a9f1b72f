import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hfadb
from hfadb.jobs.showdown.prepare import NEW_NOISE, prepare_showdown
from hfadb.jobs.showdown.report import score_showdown
from hfadb.jobs.showdown.train import train_rows
from hfadb.metrics.generated import score_rows
from hfadb.progress import run_job
from hfadb.purifiers import classical
from hfadb.settings.options import Settings
from tests.commands import run_cli
from tests.images import HOPPER, create_textured_image, read_pixels, save_image

SHORT = {"train_steps": 4, "samples": 1}


def read_first_generations(directory):
    return [
        (directory / row / "generated-000.png").read_bytes() for row in ("clean", "protected", "purified")
    ]


def test_the_command_writes_three_distinct_reproducible_rows_and_a_report(tmp_path, photo, quick):
    training = {**SHORT, "train_steps": 100}  # after 4 steps, the rows differ by less than a level
    for out in ("first", "second"):
        result = run_cli(
            "showdown", photo, out=tmp_path / out, purifier="blur", preset="strong", **training, **quick
        )
        assert result.exit_code == 0
    assert len(set(read_first_generations(tmp_path / "first"))) == 3
    assert read_first_generations(tmp_path / "first") == read_first_generations(tmp_path / "second")
    report = json.loads((tmp_path / "first/report.json").read_text())
    assert report["verdict"]["outcome"] == "inconclusive"
    assert "inconclusive" in result.stdout
    assert "encoder" in report["protection"]
    assert report["purifier"] == "blur" and "Cleaner: Gaussian blur: a photo editor's" in result.stdout
    assert "encoder" not in str(report["details"]) and "Visibly spoiled?" in result.stdout
    assert not report["own_copies"] and NEW_NOISE in report["notes"]
    assert all(words in result.stdout for words in ("Preset strong", "Training: 100 steps", "Seed: 0"))
    seen = [read_pixels(row["photos"][0]) for row in report["rows"]]
    assert (seen[0] != seen[1]).any() and np.array_equal(
        seen[2], classical.apply_gaussian_blur(seen[1].astype(np.uint8))
    )
    assert "AI-generated" in Image.open(report["rows"][0]["pictures"][0]).info["Description"]
    assert {path.suffix for path in (tmp_path / "first").rglob("*.*")} == {".png", ".json"}


def test_rows_arrive_as_they_finish_from_given_copies(tmp_path, photo, quick):
    [copy] = hfadb.protect(photo, tmp_path / "copies", **quick).copies
    seen = []
    out = tmp_path / "out"
    report = hfadb.showdown(photo, out, protected=copy.path, progress=seen.append, **SHORT, **quick)
    assert report.own_copies and not report.notes and "Preset" not in str(report.details)
    assert {*report.list_files()} == {*out.rglob("*.*")}
    stages = [progress.stage for progress in seen]
    assert stages.index("Clean row: finished") < stages.index("Protected row: training")
    assert [progress.partial.name for progress in seen if progress.partial] == ["clean", "protected"]


def test_progress_is_monotonic_with_one_total(tmp_path, photo, quick):
    seen = []
    hfadb.showdown(photo, tmp_path / "out", purifier="blur", progress=seen.append, **SHORT, **quick)
    done, totals = zip(*((progress.done, progress.total) for progress in seen if progress.total), strict=True)
    assert list(done) == sorted(done) and set(totals) == {done[-1]} and len(set(done)) > 12


def test_every_row_is_scored_against_the_clean_photos(tmp_path, quick):
    clean = create_textured_image(32, 32)
    copy = classical.add_gaussian_noise(clean, np.random.default_rng(0), 8)
    photo, given = save_image(tmp_path / "photo.png", clean), save_image(tmp_path / "copy.png", copy)
    settings = Settings(**quick, subject="style")
    trained = run_job(
        train_rows(run_job(prepare_showdown(photo, tmp_path / "out", settings, protected=given, **SHORT)))
    )
    assert np.array_equal(read_pixels(trained.rows[1].photos[0]), copy)
    scores = [row.scores for row in run_job(score_showdown(trained)).rows]
    assert scores == score_rows(trained.generations, [clean], faces=False)
    assert scores != score_rows(trained.generations, [copy], faces=False)


def test_the_device_stage_runs_no_face_detection(tmp_path, quick):
    inputs = run_job(prepare_showdown(HOPPER, tmp_path, Settings(**quick), train_steps=1, samples=1))
    searches = []
    sys.setprofile(lambda frame, *_: frame.f_code.co_name == "detect_faces" and searches.append(frame))
    try:
        run_job(train_rows(inputs))
    finally:
        sys.setprofile(None)
    assert len(inputs.faces[0]) == 1 and not searches


def test_an_unprotected_copy_is_rejected(tmp_path, photo, quick):
    with pytest.raises(hfadb.PhotoError, match="identical"):
        hfadb.showdown(photo, tmp_path / "out", protected=photo, **SHORT, **quick)
    with pytest.raises(hfadb.PhotoError, match="not a copy"):
        hfadb.showdown(
            photo,
            tmp_path / "out",
            protected=save_image(tmp_path / "x.png", create_textured_image(48, 40, 3)),
            **SHORT,
            **quick,
        )


def test_copies_pair_with_their_photos_in_any_order(tmp_path, quick):
    first = create_textured_image(32, 32)
    images = [first, first // 8 * 7, create_textured_image(32, 32, 1)]  # two are nearly alike
    photos = [save_image(tmp_path / f"photo{index}.png", rgb) for index, rgb in enumerate(images)]
    copies = [save_image(tmp_path / f"copy{index}.png", images[index] ^ 1) for index in (1, 2, 0)]
    inputs = run_job(prepare_showdown(photos, tmp_path / "out", Settings(**quick), protected=copies))
    assert all(np.array_equal(copy, rgb ^ 1) for copy, rgb in zip(inputs.own_copies, images, strict=True))


def test_the_stages_can_run_in_different_processes_and_withheld_images_are_never_written(
    tmp_path, photo, quick
):
    def round_trip_pickle(result):
        return pickle.loads(pickle.dumps(result))

    settings, seen = Settings(**quick), []
    inputs = run_job(prepare_showdown(photo, tmp_path / "out", settings, train_steps=1, samples=1))
    report = run_job(
        score_showdown(
            round_trip_pickle(
                run_job(train_rows(round_trip_pickle(inputs), allow=lambda _: False), seen.append)
            )
        )
    )
    assert [(row.pictures, row.withheld, bool(row.scores)) for row in report.rows] == [([], 1, True)] * 2
    assert not list(tmp_path.rglob("generated-*"))
    assert report.details["Model"] == f"{Path(quick['model']).name}, at 32 px"
    assert report.details["Training"].startswith("1 step (")
    stages = [progress.stage for progress in seen]
    assert not any("adding the noise" in stage for stage in stages[: stages.index("Clean row: finished")])


def test_a_showdown_never_replaces_its_own_input(tmp_path, quick):
    photo = save_image(tmp_path / "trained-on/clean-0.png", create_textured_image(32, 32))
    with pytest.raises(hfadb.SettingsError, match="overwritten"):
        hfadb.showdown(photo, tmp_path, **SHORT, **quick)


@pytest.mark.parametrize("name", ["out", "model"])
def test_a_name_too_long_for_the_file_system_raises_an_expected_error(tmp_path, photo, quick, name):
    options = {"out": tmp_path / "out", **SHORT, **quick, name: "x" * 300}
    for job, source in [(hfadb.showdown, photo), (hfadb.evaluate, "x" * 300), (hfadb.evaluate, tmp_path)]:
        with pytest.raises(hfadb.HfadbError):
            job(source, **options)
