"""On the real VAEs of Stable Diffusion and SDXL, which are downloaded once."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL
from PIL import Image

from hfadb.attack.loss import compute_loss
from hfadb.jobs.protect.noise import AttackInput
from hfadb.jobs.protect.optimize import load_objective, optimize_patches
from hfadb.models.device import get_compute_dtype
from hfadb.models.faces import detect_faces
from hfadb.models.registry import SDXL_VAE
from hfadb.models.vae import build_encoder, load_encoder, read_vae
from hfadb.models.vae_registry import resolve_vae
from hfadb.photo.read.loader import read_photo
from hfadb.pixels.arrays import crop_center_square
from hfadb.pixels.tensors import create_generator, to_tensor
from hfadb.progress import run_job
from hfadb.settings.options import Settings
from tests.bf16 import EmulatedBf16
from tests.images import HOPPER

CPU = torch.device("cpu")
ORIGINAL = Image.open(HOPPER).crop((100, 40, 420, 360))


def test_strong_reaches_sdxls_encoder_at_its_shipped_weight():
    settings, rgb = Settings("strong", "encoder", steps=6, size=80), np.asarray(ORIGINAL)
    head, objective = (
        AttackInput.from_image(rgb, settings, detect_faces(rgb)).patches[0],
        load_objective(settings, CPU),
    )

    def measure_gain(schedule):
        """Return how much nearer to its target the schedule brings SDXL's latent."""
        [run] = run_job(optimize_patches([(head, schedule)], (), settings, ""))
        [views] = run.sample_views(torch.tensor(0.0))
        before, after = (compute_loss(objective, views, x * run.perturbation)["vae1.target"] for x in (0, 1))
        return after - before

    schedule = settings.recipe.encoder
    assert measure_gain(schedule) > 1.15 * abs(measure_gain(replace(schedule, extra_losses=())))


@pytest.fixture(scope="module")
def gradients():
    photo = to_tensor(crop_center_square(read_photo(HOPPER).rgb, 96), CPU)
    noise = 8 * torch.randn(photo.shape, generator=create_generator(0, CPU))

    def gradient(mean):
        noisy = (photo + noise).requires_grad_()
        return torch.autograd.grad((mean(noisy) - mean(photo)).square().sum(), noisy)[0]

    vae = read_vae()
    return gradient, gradient(lambda levels: vae.encode(levels / 127.5 - 1).latent_dist.mean)


def test_the_fp32_path_equals_plain_eager(gradients):
    gradient, plain = gradients
    fast = gradient(build_encoder(read_vae(), CPU, torch.float32).encode_mean)
    assert (fast - plain).norm() / plain.norm() < 1e-3


def test_sdxls_encoder_gives_its_true_latents():
    photo = to_tensor(crop_center_square(read_photo(HOPPER).rgb, 64), CPU)
    plain = read_vae(resolve_vae(SDXL_VAE.source)).encode(photo / 127.5 - 1).latent_dist.mean
    assert (load_encoder(SDXL_VAE.source, CPU).encode_mean(photo) - plain).norm() / plain.norm() < 1e-3


def test_bf16_points_the_same_way(gradients):
    gradient, plain = gradients
    encoder = build_encoder(read_vae(), CPU, torch.bfloat16)
    with nullcontext() if get_compute_dtype(CPU) == torch.bfloat16 else EmulatedBf16():
        fast = gradient(encoder.encode_mean)
    assert (fast.sign() == plain.sign()).float().mean() > 0.9


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_a_vae_without_silu_keeps_its_latents(dtype, error):
    torch.manual_seed(0)
    vae = AutoencoderKL(block_out_channels=(8,), norm_num_groups=2, act_fn="relu").requires_grad_(False)
    photo = to_tensor(crop_center_square(read_photo(HOPPER).rgb, 16), CPU)
    plain = vae.encode(photo / 127.5 - 1).latent_dist.mean
    assert (build_encoder(vae, CPU, dtype).encode_mean(photo) - plain).norm() / plain.norm() < error
