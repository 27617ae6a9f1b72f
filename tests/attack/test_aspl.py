import copy
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel
from PIL import Image
from torch.nn import functional as F
from transformers import CLIPTextModel, CLIPTokenizer

import hfadb
from hfadb.attack.aspl import run_aspl, select_simac_timesteps
from hfadb.attack.loss import Objective, VaeLoss
from hfadb.attack.mask import compute_paper_mask
from hfadb.attack.patches import extract_frame_patch
from hfadb.attack.pgd import compute_gradient
from hfadb.attack.runs import create_runs
from hfadb.dreambooth.train import build_cyclic_sampler, create_finetuner
from hfadb.models.diffusion import Diffusion, load_diffusion
from hfadb.pixels.tensors import create_generator, to_tensor
from hfadb.progress import run_job
from hfadb.settings.attack import FixedViews, LossWeights, Schedule, StepRule, Surrogate
from hfadb.settings.options import SUBJECTS
from hfadb.settings.presets import PAPER, PRESETS
from hfadb.settings.recipes import Training
from tests.images import HOPPER, create_textured_image, read_pixels, save_image
from tests.tiny import clear_model_caches

CPU, PERSON = torch.device("cpu"), SUBJECTS["person"]


def run_literal_algorithm_1(directory, photos, references, priors, rounds, rate):
    """On [-1, 1], with the libraries' own layers and schedulers, and a deep copy for each round."""
    vae = AutoencoderKL.from_pretrained(directory, subfolder="vae")
    scheduler = DDPMScheduler.from_pretrained(directory, subfolder="scheduler")
    tokenizer = CLIPTokenizer.from_pretrained(directory, subfolder="tokenizer")
    surrogate = torch.nn.ModuleList(
        [
            UNet2DConditionModel.from_pretrained(directory, subfolder="unet"),
            CLIPTextModel.from_pretrained(directory, subfolder="text_encoder"),
        ]
    )
    draws = create_generator(0, CPU)

    def compute_errors(networks, images, prompts):
        posterior = vae.encode(images).latent_dist
        latents = posterior.sample(draws) * vae.config.scaling_factor
        noise = torch.randn(latents.shape, generator=draws)
        t = torch.randint(1000, (len(images),), generator=draws)
        tokens = tokenizer(prompts, padding="max_length", max_length=24, truncation=True, return_tensors="pt")
        prediction = networks[0](
            scheduler.add_noise(latents, noise, t), t, networks[1](tokens.input_ids)[0]
        ).sample
        target = (
            noise
            if scheduler.config.prediction_type == "epsilon"
            else scheduler.get_velocity(latents, noise, t)
        )
        return sum(F.mse_loss(one, expected) for one, expected in zip(prediction, target, strict=True))

    def train(networks, images, first):
        optimizer = torch.optim.AdamW(networks.parameters(), rate, weight_decay=0.01)
        for step in range(first, first + 3):
            pair = torch.stack([images[step % len(images)], priors[step % len(priors)]])
            optimizer.zero_grad()
            compute_errors(networks, pair, [PERSON.prompt, PERSON.class_prompt]).backward()
            torch.nn.utils.clip_grad_norm_(networks.parameters(), 1)
            optimizer.step()

    clean = torch.cat([to_tensor(photo, CPU) for photo in photos]) / 127.5 - 1
    budget = torch.stack(
        [torch.where(torch.from_numpy(compute_paper_mask(photo, 0.03)), 0.5, 0.01) for photo in photos]
    )[:, None]
    perturbed = clean.clone()
    for round_index in range(rounds):
        temporary = copy.deepcopy(surrogate)
        train(temporary, references, 3 * round_index)
        for _ in range(6):
            perturbed.requires_grad_()
            [gradient] = torch.autograd.grad(
                compute_errors(temporary, perturbed, [PERSON.prompt] * len(photos)), perturbed
            )
            moved = perturbed.detach() + 0.005 * gradient.sign()
            perturbed = (clean + (moved - clean).clamp(-budget, budget)).clamp(-1, 1)
        train(surrogate, perturbed, 3 * round_index)
    return (perturbed + 1) * 127.5


@pytest.fixture
def in_fp32(monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    clear_model_caches()
    yield
    clear_model_caches()


@pytest.mark.parametrize("kind", ["model", "v_model"])
def test_aspl_is_algorithm_1(request, in_fp32, monkeypatch, kind):
    directory, rate = request.getfixturevalue(kind), 1e-3  # large enough for the training to matter
    photos = [create_textured_image(32, 32, seed) for seed in range(2)]
    references, priors = (
        torch.cat([to_tensor(create_textured_image(32, 32, seed), CPU) for seed in seeds])
        for seeds in (range(2, 6), range(6, 11))
    )
    model, draws = load_diffusion(directory, CPU), create_generator(0, CPU)
    schedule = replace(PRESETS["paper"].aspl, steps=18, surrogate=Surrogate(6, 3, Training(None, rate)))
    objective = Objective([VaeLoss(schedule.loss, model.encoder)])
    monkeypatch.setattr("hfadb.attack.runs.get_batch_size", lambda *_: 2)
    patches = [(extract_frame_patch(photo, 32), schedule) for photo in photos]
    [run] = create_runs(patches, PAPER, 32, lambda _: objective, draws)
    prior_moments, reference_moments = (model.encoder(images).split(1) for images in (priors, references))
    with create_finetuner(model, schedule.surrogate.training, PERSON, prior_moments, draws) as surrogate:
        run_job(run_aspl([run], schedule.surrogate, surrogate, reference_moments, 32))
    ours = run.batch.images + run.perturbation

    def measure_agreement(rate):
        theirs = run_literal_algorithm_1(
            directory, photos, references / 127.5 - 1, priors / 127.5 - 1, 3, rate
        )
        return ((ours - theirs).abs() < 0.01).float().mean()

    assert measure_agreement(rate) > 0.98
    assert measure_agreement(0) < 0.8


def test_the_published_presets_keep_the_authors_schedule():
    assert (
        PRESETS["paper"].aspl
        == PRESETS["adb"].aspl
        == Schedule(300, StepRule(0.6375), LossWeights(), FixedViews(), Surrogate(6, 3, Training(None, 5e-7)))
    )


def test_a_cold_and_a_warm_cache_give_the_same_bytes(tmp_path, photo, quick, monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    cold, warm = (hfadb.protect(photo, tmp_path / out, **quick, engine="aspl").copies[0] for out in "ab")
    assert len(list((tmp_path / "cache").rglob("*.png"))) == 8
    assert cold.path.read_bytes() == warm.path.read_bytes()


def test_references_change_the_result(tmp_path, photo, quick, monkeypatch):
    eager = replace(PRESETS["balanced"].aspl, surrogate=Surrogate(6, 2, Training(4, 0.05)))
    monkeypatch.setitem(PRESETS, "balanced", replace(PRESETS["balanced"], aspl=eager))
    reference = save_image(tmp_path / "reference.png", create_textured_image(40, 40, 9))
    settings = {**quick, "engine": "aspl", "steps": 10}
    plain, guided = (
        hfadb.protect(photo, tmp_path / "out", references=given, **settings).copies[0]
        for given in ([], [reference])
    )
    assert (read_pixels(plain.path) != read_pixels(guided.path)).any()


@pytest.fixture
def finetuning(model):
    shared = load_diffusion(model, CPU)
    moments = [shared.encoder(to_tensor(create_textured_image(32, 32), CPU))]
    return (
        shared,
        moments,
        lambda training: create_finetuner(shared, training, PERSON, moments, create_generator(0, CPU)),
    )


@pytest.mark.parametrize("training", [Training(4, 3e-3), Training(None, 1e-3)])
def test_training_lowers_the_loss_at_fixed_noise_and_timesteps(finetuning, training):
    _, moments, create = finetuning

    def measure_loss(model):
        with torch.no_grad():
            latents = model.sample_latents(moments[0].repeat(64, 1, 1, 1), create_generator(1, CPU))
            return model.compute_loss(latents, model.embed(PERSON.prompt), create_generator(2, CPU)).mean()

    with create(training) as finetuner:
        before = measure_loss(finetuner.model)
        run_job(finetuner.train(build_cyclic_sampler(moments), range(40)))
        assert measure_loss(finetuner.model) < 0.98 * before


@pytest.mark.parametrize("training", [Training(4, 1e-2), Training(None, 1e-2)])
@pytest.mark.parametrize("fails", [False, True])
def test_the_weights_are_restored_bit_for_bit(finetuning, training, fails):
    shared, moments, create = finetuning

    def copy_weights():
        return {
            name: value.clone()
            for part in (shared.unet, shared.text_encoder)
            for name, value in part.state_dict().items()
        }

    before = copy_weights()
    with pytest.raises(ZeroDivisionError) if fails else nullcontext(), create(training) as finetuner:
        run_job(finetuner.train(build_cyclic_sampler(moments), range(2)))
        assert 1 / (not fails)
    after = copy_weights()
    assert before.keys() == after.keys()
    assert all(torch.equal(before[name], after[name]) for name in before)
    assert not any(parameter.requires_grad for parameter in shared.unet.parameters())


@pytest.mark.parametrize("peak", [150, 700])
def test_simac_keeps_the_timesteps_with_the_largest_gradient(finetuning, monkeypatch, peak):
    def compute_loss_at(_, latents, text, noise, timesteps):
        return latents.mean((1, 2, 3)) / (1 + (timesteps - peak).abs())

    _, moments, create = finetuning
    monkeypatch.setattr(Diffusion, "compute_loss_at", compute_loss_at)
    with create(Training(4, 1e-4)) as surrogate:
        kept = select_simac_timesteps(surrogate, moments[0], band_count=20)
    assert sorted(kept.tolist()) == list(range(peak - 50, peak + 50))


def test_the_defaults_denoising_term_raises_the_miniatures_loss(monkeypatch):
    face, model = Image.open(HOPPER).crop((100, 40, 420, 360)).resize((128, 128)), load_diffusion("mini", CPU)

    def measure_loss():
        copy = hfadb.protect(face, model="mini", engine="aspl", steps=10)
        moments = model.encoder(to_tensor(np.asarray(copy), CPU)).repeat(16, 1, 1, 1)
        latents, draws = model.sample_latents(moments, create_generator(1, CPU)), create_generator(2, CPU)
        return model.compute_loss(latents, model.embed(PERSON.prompt), draws, torch.arange(200)).mean()

    with_term = measure_loss()
    monkeypatch.setattr("hfadb.attack.aspl._balance_denoising", lambda _: 0)
    assert with_term > 1.03 * measure_loss()


def test_the_defaults_denoising_gradient_is_of_the_round_trips_order(quick, monkeypatch):
    magnitudes = {}

    def record_gradients(terms, perturbation):
        for name, term in terms.items():
            magnitudes[name] = compute_gradient({name: term}, perturbation, retain_graph=True).abs().mean()
        return compute_gradient(terms, perturbation)

    monkeypatch.setattr("hfadb.attack.pgd.compute_gradient", record_gradients)
    hfadb.protect(Image.open(HOPPER).crop((100, 40, 420, 360)), **quick, engine="aspl")
    assert magnitudes.keys() == {"denoising", "round_trip", "target", "viewer"}
    assert 1 / 4 < magnitudes["denoising"] / magnitudes["round_trip"] < 4


def test_aspl_shows_the_unet_whole_views_of_the_frame_and_of_the_head(quick, monkeypatch):
    shapes, predict = set(), Diffusion.predict
    monkeypatch.setattr(Diffusion, "predict", lambda *args: shapes.add(args[1].shape[2:]) or predict(*args))
    hfadb.protect(HOPPER, **{**quick, "size": 128}, engine="aspl")
    assert shapes == {(16, 16)}
