"""Every job keeps its tensors on one device, on a pretend GPU."""

import pytest
import torch
from PIL import Image

import hfadb
from hfadb.models.vae import Encoder
from tests.fake_cuda import fake_cuda, record_host_transfers
from tests.images import HOPPER, create_textured_image, read_pixels, save_image
from tests.tiny import clear_model_caches

AMPERE, TURING = 8, 7


@pytest.fixture
def gpu(request, model, ddpm):
    clear_model_caches()
    with fake_cuda(getattr(request, "param", TURING)):
        yield {"model": model, "size": 32, "steps": 2}
    clear_model_caches()


def test_the_fake_device_refuses_to_mix_devices(gpu):
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="cuda") + torch.ones(2)


@pytest.mark.parametrize(
    ("gpu", "engine", "preset"),
    [(TURING, "encoder", "balanced"), (TURING, "aspl", "balanced"), (AMPERE, "aspl", "paper")],
    indirect=["gpu"],
)
def test_protect(tmp_path, gpu, engine, preset):
    photo = save_image(tmp_path / "photo.png", create_textured_image(64, 72))
    [copy] = hfadb.protect(photo, tmp_path / "out", engine=engine, preset=preset, **gpu).copies
    assert (read_pixels(copy.path) != read_pixels(photo)).any()


def test_check(tmp_path, photo, gpu, ddpm):
    copy = save_image(tmp_path / "copy.png", create_textured_image(48, 40) ^ 3)
    report = hfadb.check(photo, copy, purifiers=["diffpure"], purifier_model=ddpm, **gpu)
    assert report.hardware == "Pretend GPU"
    assert all(survival.levels > 0 for survival in report.survivals)


def test_showdown(tmp_path, photo, gpu):
    report = hfadb.showdown(
        photo, tmp_path, engine="encoder", purifier="noise", train_steps=1, samples=1, **gpu
    )
    assert (report.hardware, [len(row.pictures) for row in report.rows]) == ("Pretend GPU", [1, 1, 1])


def test_the_miniatures_showdown(tmp_path, gpu):
    report = hfadb.showdown(
        HOPPER, tmp_path, model="mini", engine="encoder", steps=1, train_steps=1, samples=1
    )
    assert (report.hardware, [len(row.pictures) for row in report.rows]) == ("Pretend GPU", [1, 1])


def test_showcase(tmp_path, photo, gpu, ddpm):
    options = {**gpu, "steps": 1, "subject": "style", "purifier_model": ddpm, "train_steps": 1, "samples": 1}
    report = hfadb.showcase(photo, tmp_path / "out", **options)
    assert "Pretend GPU" in report.details["Training"] and "(ASPL)" in report.details["Default"]


@pytest.fixture
def portraits():
    head = Image.open(HOPPER).crop((60, 20, 460, 420))
    return [head.resize((side, side)) for side in (96, 112, 128, 144)]


def test_four_portraits_share_one_encoder_pass_in_each_step(gpu, portraits, monkeypatch):
    shapes, encode = [], Encoder.__call__
    monkeypatch.setattr(
        Encoder, "__call__", lambda self, images: shapes.append(images.shape) or encode(self, images)
    )
    copies = hfadb.protect(portraits, engine="encoder", **{**gpu, "steps": 3})
    assert [len(copy.info["hfadb"]["boxes"]) for copy in copies] == [1] * 4
    assert [shape for shape in shapes if shape[2] == 32] == [(4, 3, 32, 32)] * 3
    assert len(shapes) == 4  # the target pattern is encoded once


@pytest.mark.parametrize(
    ("engine", "preset"), [("encoder", "strong"), ("encoder", "paper"), ("aspl", "balanced")]
)
def test_the_pgd_loop_moves_no_data_between_host_and_device(gpu, portraits, engine, preset):
    def list_transfers(steps):
        with record_host_transfers() as transfers:
            hfadb.protect(portraits[0], engine=engine, preset=preset, **{**gpu, "steps": steps})
        return transfers

    list_transfers(1)  # loads the models
    short_run = list_transfers(1)
    assert short_run
    assert list_transfers(3) == short_run
