import json
import pickle
import re
from itertools import product

import numpy as np
import pytest
from PIL import Image

import hfadb
from hfadb.attack.mask import compute_paper_mask
from hfadb.jobs.protect.engines import resolve_engine, resolve_schedule
from hfadb.jobs.showcase.findings import describe_noise_finding, describe_training_finding
from hfadb.jobs.showcase.finish import score_showcase
from hfadb.jobs.showcase.methods import METHODS, get_method_settings
from hfadb.jobs.showcase.prepare import prepare_showcase
from hfadb.jobs.showcase.report import ShowcaseReport
from hfadb.jobs.showcase.run import run_cells
from hfadb.jobs.training.results import read_example
from hfadb.metrics.generated import score_rows
from hfadb.metrics.visibility import amplify_noise
from hfadb.progress import run_job
from hfadb.purifiers import classical
from hfadb.settings.options import Settings
from hfadb.settings.presets import PRESETS
from tests.commands import run_cli
from tests.images import HOPPER, ROOT, create_textured_image, read_pixels, save_image

PURIFIERS = ("none", "bilateral", "diffpure")


def round_trip_pickle(result):
    return pickle.loads(pickle.dumps(result))


@pytest.fixture(scope="module")
def finished(tmp_path_factory, quick, ddpm):
    """A run whose results are pickled between stages, and in which every second generation is withheld."""
    directory, seen, filter_results = tmp_path_factory.mktemp("showcase"), [], iter([True, False] * 12)
    photo, settings = (
        save_image(directory / "photo.png", create_textured_image(32, 32)),
        Settings(**quick, subject="style"),
    )
    inputs = run_job(
        prepare_showcase(photo, directory / "out", settings, purifier_model=ddpm, train_steps=1, samples=2)
    )
    filled = run_job(
        run_cells(round_trip_pickle(inputs), lambda _: next(filter_results)),
        lambda progress: seen.append(round_trip_pickle(progress)),
    )
    return filled, run_job(score_showcase(round_trip_pickle(filled))), seen


def test_the_noise_of_every_cell_comes_before_any_training(finished):
    partials = [
        progress.partial for progress in finished[2] if isinstance(progress.partial, type(finished[1]))
    ]
    filled = [(len(report.cells), sum(bool(cell.pictures) for cell in report.cells)) for report in partials]
    assert filled == [*((n, 0) for n in range(1, 13)), *((12, n) for n in range(1, 13))]
    assert [(cell.method, cell.purifier) for cell in finished[1].cells] == [*product(METHODS, PURIFIERS)]
    assert (len(partials[11].findings), len(finished[1].findings)) == (1, 2)


def test_progress_is_monotonic_with_one_total(finished):
    counted = [progress for progress in finished[2] if progress.total]
    assert len({progress.total for progress in counted}) == 1 and counted[-1].done == counted[-1].total
    assert [progress.done for progress in counted] == sorted(progress.done for progress in counted)


def test_the_residual_is_measured_against_the_clean_photo_after_the_same_purifier(finished):
    report = finished[1]
    clean, copy = (
        read_pixels(report.get_cell(method, "none").photo).astype(np.uint8) for method in ("clean", "adb")
    )
    noise = copy.astype(float) - clean
    residual = classical.apply_bilateral_filter(copy).astype(float) - classical.apply_bilateral_filter(clean)
    cell = report.get_cell("adb", "bilateral")
    assert np.array_equal(read_pixels(cell.noise), amplify_noise(residual))
    assert (cell.l1, cell.kept) == pytest.approx(
        (np.abs(residual).mean(), (residual * noise).sum() / (noise**2).sum())
    )
    assert report.get_cell("adb", "none").kept == 1 and report.get_cell("clean", "bilateral").kept is None
    assert (
        report.get_cell("adb", "diffpure").l1 < 2 * np.abs(noise).mean()
    )  # different random draws would dominate
    assert np.array_equal((read_pixels(report.mask) != clean).any(2), compute_paper_mask(clean, 0.03))


def test_each_cell_is_scored_against_the_clean_photo(finished):
    filled, report, _ = finished
    assert (
        report.cells[-1].scores
        == score_rows(filled.generations[-1:], [create_textured_image(32, 32)], faces=False)[0]
    )


def test_the_files_are_the_slide_and_its_parts_without_withheld_images(finished):
    report = finished[1]
    assert Image.open(report.picture).size == (1920, 1080)
    assert {(len(cell.pictures), cell.withheld) for cell in report.cells} == {(1, 1)}
    assert {*report.list_files()} == {*report.picture.parent.rglob("*.*")}
    assert len(report.list_files()) == 3 + 12 + 9 + 12


def test_no_text_for_clients_names_a_preset_or_an_engine(finished):
    _, report, seen = finished
    text = str([report.details, report.findings, [*report.methods.values()], [each.stage for each in seen]])
    assert not re.search(r"\b(adb|encoder|UNet|trainer|1 steps)\b", text)


def test_the_published_rows_run_masked_aspl_within_the_papers_budgets():
    mini, full = Settings(model="mini", device="cpu"), Settings(device="cpu")
    for method, settings in product(("adb", "paper"), (mini, full)):
        method_settings = get_method_settings(method, settings)
        assert (resolve_engine(method_settings).name, method_settings.budget) == (
            "aspl",
            PRESETS[method].budget,
        )
        assert (resolve_schedule(method_settings) == PRESETS[method].aspl) == (settings is full)
    assert get_method_settings("balanced", mini) == mini


def test_without_training_it_stops_at_the_noise_and_names_the_small_purifier(tmp_path, photo, quick):
    stale = save_image(tmp_path / "paper/none/generated-000.png", create_textured_image(8, 8))
    result = run_cli("showcase", photo, "--no-train", out=tmp_path, **quick)
    assert result.exit_code == 0 and not stale.exists()
    assert "not on the paper's" in result.stdout
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["cleaners"]["diffpure"] == "DiffPure (small model)"
    assert "Training" not in report["details"] and len(report["findings"]) == 1


def test_without_a_gpu_the_miniatures_short_steps_use_the_budgets(tmp_path, ddpm):
    report = hfadb.showcase(HOPPER, tmp_path, train=False, steps=2, device="cpu", purifier_model=ddpm)
    assert "miniature" in report.caveat and "for the authors' 300" in report.details["Both"]
    clean, even, edge = (
        read_pixels(tmp_path / row / "none/photo-0.png") for row in ("clean", "adb", "paper")
    )
    on_mask = compute_paper_mask(clean.astype(np.uint8), 0.03)
    assert np.abs(even - clean).max() <= 3 and np.abs(edge - clean)[~on_mask].max() == 1
    assert np.abs(edge - clean)[on_mask].max() > 30


@pytest.mark.parametrize("options", [{"preset": "strong"}, {"strength": 7}, {"engine": "encoder"}])
def test_its_rows_cannot_be_changed(tmp_path, options):
    with pytest.raises(hfadb.SettingsError, match="rows are fixed"):
        hfadb.showcase(HOPPER, tmp_path, **options)


def test_it_never_replaces_its_own_input(tmp_path, quick):
    with pytest.raises(hfadb.SettingsError, match="overwritten"):
        hfadb.showcase(save_image(tmp_path / "mask.png", create_textured_image(32, 32)), tmp_path, **quick)


def test_the_example_is_complete():
    example = read_example(ShowcaseReport, ROOT / "assets/showcase")
    assert [(cell.method, cell.purifier) for cell in example.cells] == [*product(METHODS, PURIFIERS)]
    files = [example.picture, *(path for cell in example.cells for path in [cell.photo, *cell.pictures])]
    assert all(path.is_file() for path in files) and all(cell.pictures for cell in example.cells)
    assert example.findings == [describe_noise_finding(example), describe_training_finding(example)]


def test_the_examples_face_is_not_lost_in_its_crop_and_the_mask_is_on_it(tmp_path, shared):
    inputs = run_job(prepare_showcase(shared / "photos/douglass.jpg", tmp_path, Settings(device="cpu")))
    [[face]], photo = (
        inputs.faces,
        read_pixels(read_example(ShowcaseReport, ROOT / "assets/showcase").photo).astype(np.uint8),
    )
    masked = np.argwhere(compute_paper_mask(photo, 0.03))[:, ::-1]
    assert np.mean((np.abs(masked - face.center) < face.width / 2).all(1)) > 0.5
