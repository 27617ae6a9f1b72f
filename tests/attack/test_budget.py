"""The bounds are written out here, and not taken from the code."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hfadb
from hfadb.attack.batch import collate_patches
from hfadb.attack.mask import compute_paper_mask
from hfadb.attack.patches import extract_frame_patch, extract_patches
from hfadb.jobs.protect.engines import resolve_schedule
from hfadb.jobs.protect.in_memory import protect_arrays
from hfadb.jobs.protect.noise import AttackInput, compute_noise
from hfadb.models.faces import Face
from hfadb.pixels.arrays import resize_array
from hfadb.progress import run_job
from hfadb.settings.options import Settings
from hfadb.settings.presets import BALANCED, PRESETS, STRONG
from tests.attack.batches import create_head_batch
from tests.images import HOPPER, create_textured_image, read_pixels

CPU = torch.device("cpu")
LARGEST = {"balanced": 24, "strong": 36, "paper": 192, "adb": 9}
HOPPERS_FEATURES = [np.s_[183:199, 208:240], np.s_[180:196, 288:320], np.s_[266:284, 235:295]]
presets, seeds = st.sampled_from(list(LARGEST)), st.integers(0, 1000)
engines = st.sampled_from(["encoder", "aspl"])


def compute_change(rgb, **options):
    return np.asarray(hfadb.protect(Image.fromarray(rgb), **options).convert("RGB")).astype(int) - rgb


def compute_change_with_faces(faces, rgb, **options):
    return run_job(protect_arrays([rgb], Settings(**options), faces=[faces]))[0].astype(int) - rgb


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


@settings(max_examples=12)
@given(preset=st.sampled_from(["paper", "adb"]), engine=engines, long=st.integers(32, 70), seed=seeds)
def test_the_published_budgets_hold_for_each_pixel(quick, preset, engine, long, seed):
    rgb = create_textured_image(*((long, 32) if seed % 2 else (32, long)), seed)
    changed = np.abs(compute_change(rgb, **quick, preset=preset, engine=engine, seed=seed))
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    edginess = 9 * (gray - cv2.blur(gray, (3, 3)))
    smooth = edginess < np.quantile(edginess, 0.96)
    assert changed.any()
    assert changed[smooth].max() <= {"paper": 1, "adb": 3}[preset]
    assert changed.max() <= {"paper": 64, "adb": 3}[preset]


@settings(max_examples=12)
@given(strength=st.floats(4, 14), engine=engines, long=st.integers(32, 70), seed=seeds)
@example(strength=4, engine="aspl", long=39, seed=110)  # PGD concentrates the noise in the face's middle
def test_the_strength_bounds_the_noises_power_on_the_face(quick, strength, engine, long, seed):
    options = {**quick, "steps": 4, "strength": strength, "engine": engine, "seed": seed}
    changed = compute_change_with_faces(
        [Face((long / 2, 18), 24)], create_textured_image(32, long, seed), **options
    )
    assert 0.4 * strength < compute_rms(changed[8:26, long // 2 - 7 : long // 2 + 7]) < 1.15 * strength


@given(preset=presets, height=st.integers(1, 150), width=st.integers(2, 150), seed=seeds)
def test_no_pixel_passes_the_largest_budget_at_any_scale(quick, preset, height, width, seed):
    rgb = np.random.default_rng(seed).choice(np.uint8([20, 235]), (height, width, 3))
    changed = np.abs(compute_change(rgb, **quick, preset=preset))
    assert 0 < changed.max() <= LARGEST[preset]


@pytest.mark.parametrize("preset", ["adb", "paper"])
@pytest.mark.parametrize("side", [40, 66, 75, 128, 169, 400])
def test_a_trainer_sees_the_published_budget_at_any_size(quick, preset, side):
    def measure_rms(side):
        rgb = resize_array(create_textured_image(64, 64) // 2 + 64, (side, side))
        changed = compute_change(rgb, **{**quick, "size": 64, "steps": 6}, preset=preset, engine="encoder")
        return compute_rms(resize_array(changed.astype(np.float32), (64, 64)))

    assert measure_rms(side) == pytest.approx(measure_rms(64), rel=0.08 if preset == "adb" else 0.15)


def test_the_papers_area_and_budgets_can_be_set(quick):
    rgb = create_textured_image(32, 32)
    changed = np.abs(compute_change(rgb, **quick, preset="paper", area=0.2, edge_budget=10, base_budget=0))
    edges = compute_paper_mask(rgb, 0.2)
    assert edges.mean() == pytest.approx(0.2, abs=0.01)
    assert changed[edges].max() == 10
    assert not changed[~edges].any()


@pytest.mark.parametrize("engine", ["encoder", "aspl"])
def test_the_default_keeps_to_the_head_and_spares_eyes_and_lips(quick, engine):
    changed = compute_change(
        np.array(Image.open(HOPPER)), **{**quick, "size": 256, "steps": 12}, engine=engine
    )
    features = compute_rms(np.concatenate([changed[part].ravel() for part in HOPPERS_FEATURES]))
    assert 0 < features < 0.9 * compute_rms(changed[215:250, 190:230])  # a cheek
    assert not changed[420:].any()


def test_dense_detail_takes_much_and_walls_and_outlines_the_papers_weak_budget():
    rgb = np.full((64, 160, 3), 200, np.uint8)
    rgb[:, 40:80] = 30
    rgb[:, 100:130] = np.random.default_rng(0).integers(100, 256, (64, 30, 1))
    epsilon = collate_patches([extract_frame_patch(rgb, 64)], BALANCED, CPU).epsilon
    assert epsilon[0, 0, 32, [10, 39, 60, 115]].tolist() == pytest.approx([1.275, 1.275, 1.275, 12])


def test_dark_skin_takes_less_than_light_skin():
    def get_epsilon(level):
        return create_head_batch(np.full((64, 64, 3), level, np.uint8), Face((32, 32), 32)).epsilon.max()

    assert get_epsilon(40) == pytest.approx(0.75 * get_epsilon(200))


def test_the_default_has_less_power_on_a_dark_face(quick):
    def measure_rms(level):
        rgb = create_textured_image(32, 32) // 16 + np.uint8(level)
        options = {**quick, "steps": 8, "engine": "encoder"}
        return compute_rms(compute_change_with_faces([Face((16, 16), 24)], rgb, **options)[8:24, 9:23])

    assert measure_rms(30) == pytest.approx(0.7 * measure_rms(180), rel=0.1)


def test_each_head_gets_noise_once_and_the_wall_next_to_none(quick):
    faces = [Face((60, 50), 40), Face((85, 50), 36), Face((250, 5), 30)]
    changed = compute_change_with_faces(
        faces,
        np.full((100, 260, 3), (150, 120, 100), np.uint8),
        **{**quick, "size": 64, "steps": 6},
    )
    for x, y in (face.center for face in faces):
        assert compute_rms(changed[y - 5 : y + 5, x - 5 : x + 5]) > 1.5
    assert np.abs(changed[:, np.r_[:71, 76:260]]).max() <= 13  # skin's 12.6
    assert 0 < compute_rms(changed[30:60, 28:38]) < 1.3
    assert not changed[:, 125:220].any()


def test_strong_covers_the_whole_image_with_no_clean_ring_and_little_color(quick):
    rgb, options = np.full((128, 128, 3), (150, 120, 100), np.uint8), {**quick, "size": 128, "steps": 8}
    changed = compute_change_with_faces([Face((64, 64), 64)], rgb, **options, preset="strong")
    assert np.sqrt(np.square(changed).reshape(8, 16, 8, 16, 3).mean((1, 3, 4))).min() > 2
    assert np.abs(changed - changed.mean(2, keepdims=True)).max() < 7


def test_the_faces_of_a_group_share_the_steps_and_a_note_says_so(model):
    settings, faces = (
        Settings(model=model, engine="encoder"),
        [Face((x, 16), 16) for x in (16, 48, 80, 112)],
    )
    assert resolve_schedule(settings, 4).steps == resolve_schedule(settings).steps / 2
    assert (
        AttackInput.from_image(create_textured_image(32, 128), settings, faces)
        .notes[0]
        .startswith("4 faces share")
    )
    assert not AttackInput.from_image(create_textured_image(32, 128), replace(settings, steps=5), faces).notes


def test_a_missed_face_is_named_and_the_whole_image_is_protected(quick):
    rgb = create_textured_image(32, 96)
    copy = hfadb.protect(Image.fromarray(rgb), **quick)
    assert "No face was found" in copy.info["hfadb"]["notes"][0]
    assert all(compute_rms(part) > 0.5 for part in np.split(np.asarray(copy).astype(int) - rgb, 6, axis=1))
    assert not hfadb.protect(HOPPER, **quick).info["hfadb"]["notes"]
    assert not hfadb.protect(Image.fromarray(rgb), **quick, subject="style").info["hfadb"]["notes"]


@pytest.mark.parametrize("preset", LARGEST)
def test_a_flat_image_still_gets_noise(quick, preset):
    flat = np.full((32, 32, 3), (90, 140, 200), np.uint8)
    assert np.abs(compute_change(flat, **quick, preset=preset)).mean() > 0.5


def test_the_presets_are_stops_of_the_strength(quick):
    rgb = create_textured_image(32, 32)
    for preset, strength in (("balanced", 6), ("strong", 12)):
        assert np.array_equal(
            compute_change(rgb, **quick, preset=preset), compute_change(rgb, **quick, strength=strength)
        )
    powers = [compute_rms(compute_change(rgb, **quick, strength=strength)) for strength in (4, 6, 8, 10, 14)]
    assert powers == sorted(set(powers))


@pytest.mark.parametrize(
    "options",
    [
        {"strength": 3},
        {"strength": 15},
        {"preset": "paper", "strength": 4},
        {"preset": "strong", "strength": 5},
    ],
)
def test_a_strength_out_of_range_or_against_a_preset_is_rejected(options):
    with pytest.raises(hfadb.SettingsError, match="strength"):
        Settings(**options)


def test_the_mask_takes_the_bright_side_of_an_edge():
    rgb = np.zeros((50, 50, 3), np.uint8)
    rgb[:, 25:] = 200
    assert set(np.nonzero(compute_paper_mask(rgb, 0.03))[1]) == {25}


@pytest.mark.parametrize("name", ["collins.png", "hopper.jpg"])
def test_the_mask_matches_the_authors(tmp_path, shared, name):
    ours = read_pixels(hfadb.mask(shared / "photos" / name, tmp_path / "mask.png")) > 127
    theirs = read_pixels((shared / "masks" / name).with_suffix(".png")) > 127
    assert (ours & theirs).sum() / (ours | theirs).sum() >= 0.95


def test_a_large_added_box_takes_nothing_from_a_face_inside_it():
    rgb, face = create_textured_image(200, 200), Face((100, 100), 40)
    alone = create_head_batch(rgb, face)
    with_box = create_head_batch(rgb, face, neighbors=[Face((104, 96), 170)])
    on_skin = alone.subject > 0
    assert torch.equal(with_box.epsilon[on_skin], alone.epsilon[on_skin])


@pytest.mark.parametrize("preset", ["balanced", "strong"])
@pytest.mark.parametrize("other", [Face((104, 96), 170), Face((102, 100), 40), Face((120, 100), 36)])
def test_overlapping_heads_stay_within_the_strength(quick, preset, other):
    options = {**quick, "size": 64, "steps": 6, "preset": preset}
    changed = compute_change_with_faces(
        [Face((100, 100), 40), other], create_textured_image(200, 200), **options
    )
    strength = Settings(preset).level
    assert 0.4 * strength < compute_rms(changed[82:118, 85:115]) < 1.15 * strength


def test_small_faces_leave_the_rest_of_the_image_protected_and_keep_their_budget(quick):
    rgb, face, options = create_textured_image(240, 320), Face((290, 210), 20), {**quick, "steps": 6}
    changed = compute_change_with_faces([face], rgb, **options)
    assert all(compute_rms(part) > 0.5 for part in np.split(changed[:180], 4, axis=1))
    assert compute_rms(changed[202:218, 283:297]) > 0.4 * Settings().level
    patches = AttackInput.from_image(rgb, Settings(**options), [face]).patches
    assert [patch.face is None for patch in patches] == [False, True]


@pytest.mark.parametrize("preset", ["balanced", "strong"])
@pytest.mark.parametrize("protected", [[], [Face((40, 50), 40)]])
def test_a_skipped_face_gets_no_noise_and_no_note_denies_it(quick, preset, protected):
    rgb, settings = create_textured_image(100, 200), Settings(**{**quick, "size": 64}, preset=preset)
    attack_input = AttackInput.from_image(rgb, settings, protected, [Face((150, 50), 40)])
    [noise] = run_job(compute_noise([attack_input], settings, (), "stage"))
    noise.add_to(copy := rgb.copy())
    assert (copy != rgb)[:, :100].any()
    assert not (copy != rgb)[30:70, 132:168].any()
    assert not noise.notes


def test_a_face_across_a_thin_strip_allocates_no_large_tensor(quick):
    sizes = []

    class RecordSizes(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            sizes.extend(each.numel() for each in tree_leaves(result) if isinstance(each, torch.Tensor))
            return result

    rgb, options = np.full((2, 5000, 3), (90, 140, 200), np.uint8), {**quick, "size": 64, "steps": 1}
    compute_change_with_faces([Face((2500, 1), 2500)], rgb, **options)  # loads the models
    with RecordSizes():
        assert compute_change_with_faces([Face((2500, 1), 2500)], rgb, **options).any()
    assert max(sizes) < 5_000_000


def test_the_edge_budget_raises_epsilon_on_edges_and_not_on_skin():
    rgb, face = np.full((200, 200, 3), (170, 140, 120), np.uint8), Face((100, 100), 100)
    rgb[56:62, 70:130] = 40  # a brow
    plain, edged = (
        create_head_batch(rgb, face, budget).epsilon[0, 0]
        for budget in (replace(BALANCED, edges=0), BALANCED)
    )
    assert edged[56, 100] > 2 * plain[56, 100]
    assert edged[105, 75] == plain[105, 75]


@pytest.mark.parametrize("fraction", [0, 0.5])
def test_the_background_fraction_scales_the_budget_outside_a_large_face(fraction):
    preset = replace(PRESETS["strong"], budget=replace(STRONG, plain=1, background=fraction))
    patches = extract_patches(np.full((64, 128, 3), 99, np.uint8), [Face((32, 32), 30)], (), preset, 64, 64)
    assert len(patches) == 1 + bool(fraction)
    epsilon = collate_patches(patches[-1:], preset.budget, CPU).epsilon[0, 0]
    assert epsilon[32, -1] == fraction * 12
    assert (epsilon[32, 32] == 0) == bool(fraction)
