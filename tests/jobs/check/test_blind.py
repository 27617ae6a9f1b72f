"""The blind method, on the real VAE."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import hfadb
from benchmarks.verdicts import TUNING_EDITS, crop_circle, recompress
from hfadb.jobs.check.round_trip import reconstruct_tile
from hfadb.models.vae import load_encoder, read_vae
from hfadb.pixels.arrays import resize_array, to_pixels
from hfadb.pixels.tensors import create_generator, randn_like, to_array, to_levels, to_tensor, to_unit
from tests.images import HOPPER
from tests.jobs.check.copies import measure

CPU, SIZE = torch.device("cpu"), 128
ORIGINAL = Image.open(HOPPER).crop((100, 40, 420, 360))


@pytest.fixture(scope="module")
def copy():
    """A copy by an attack that is not hfadb's: sign PGD on the latent distance, at 8 levels."""
    rgb, encoder = np.asarray(ORIGINAL), load_encoder(None, CPU)
    image = to_tensor(resize_array(rgb, (SIZE, SIZE)), CPU)
    latent, noise = encoder.encode_mean(image), randn_like(image, create_generator(0, CPU))
    for _ in range(8):
        distance = (encoder.encode_mean(image + noise.requires_grad_()) - latent).norm()
        noise = (noise.detach() + 2.5 * torch.autograd.grad(distance, noise)[0].sign()).clamp(-8, 8)
    return Image.fromarray(to_pixels(rgb + resize_array(to_array(noise), rgb.shape[:2])))


def test_the_round_trip_matches_diffusers():
    tile, vae = resize_array(np.asarray(ORIGINAL), (64, 64)), read_vae()
    expected = to_levels(vae(to_unit(to_tensor(tile, CPU))).sample)
    assert cv2.PSNR(reconstruct_tile(tile, None, CPU), to_pixels(to_array(expected))) > 35


def test_posted_noise_survives_and_a_purifier_leaves_less(copy):
    report = hfadb.check(ORIGINAL, recompress(copy), purifiers=["bilateral"], size=SIZE)
    posted, purified = report.survivals
    assert (report.method, report.verdict) == ("blind", "survives")
    assert posted.noise > 1.5 * purified.noise and posted.harm > purified.harm


@pytest.mark.parametrize("edit", [crop_circle, lambda image: image.crop((40, 60, 280, 300))])
def test_a_round_or_cropped_copy_keeps_its_verdict(copy, edit):
    assert measure(ORIGINAL, recompress(edit(copy)), size=SIZE)[0].verdict == "survives"


def test_a_much_smaller_copy_loses_the_noise(copy):
    assert measure(ORIGINAL, recompress(copy, 60, 64), size=SIZE)[0].verdict == "not found"


@pytest.mark.parametrize("size", [256, 512])
def test_a_posterized_original_has_no_noise(size):
    assert measure(ORIGINAL, ImageOps.posterize(ORIGINAL, 3), size=size)[0].verdict == "not found"


@pytest.mark.parametrize("name", ["JPEG 15, then resized", "bilateral filter", "white noise", "unsharp mask"])
def test_an_edited_original_has_no_noise(name):
    [face] = measure(ORIGINAL, TUNING_EDITS[name](ORIGINAL), size=SIZE)
    assert face.verdict == "not found" and not face.swapped


def test_swapped_files_do_not_pass(copy):
    [face] = measure(copy, ORIGINAL, size=SIZE)
    assert (face.verdict, face.noise, face.swapped) == ("not found", 0, True)


def test_the_default_noise_is_found_by_both_methods():
    copy = hfadb.protect(ORIGINAL, size=SIZE, steps=12)
    for fresh in (None, copy):
        assert measure(ORIGINAL, recompress(copy), fresh, size=SIZE)[0].verdict == "survives"


def test_the_paper_noise_is_found_with_the_fresh_copy():
    """The blind method can miss this preset after a JPEG."""
    copy = hfadb.protect(ORIGINAL, size=SIZE, preset="paper", steps=2)
    assert measure(ORIGINAL, recompress(copy), copy, size=SIZE)[0].verdict == "survives"


def test_a_feed_copy_at_a_small_size_is_not_taken_for_a_swap(shared):
    original = Image.open(shared / "people/004/0.jpg")
    copy = hfadb.protect(original, size=64, strength=7, destination="feed", steps=24)
    [face] = measure(original, recompress(copy, 90), size=64)
    assert face.verdict == "survives" and not face.swapped
