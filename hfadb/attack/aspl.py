"""Alternating Surrogate and Perturbation Learning (ASPL): attack a DreamBooth that trains alongside."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import batched, chain

import torch
from torch import Tensor

from hfadb.attack.loss import compute_loss
from hfadb.attack.perturbation import project_perturbation
from hfadb.attack.pgd import compute_gradient
from hfadb.attack.runs import Run, interleave_runs
from hfadb.dreambooth.train import Finetuner, build_cyclic_sampler
from hfadb.estimates.hardware import get_batch_size
from hfadb.pixels.tensors import TINY, crop_center_square_tensor, randn_like
from hfadb.progress import Ticks
from hfadb.settings.attack import Surrogate

_DENOISING_RATIO = 3
"""The other terms' gradients grow about this much as they converge, and the denoising term's does not."""


def run_aspl(
    runs: Sequence[Run], spec: Surrogate, surrogate: Finetuner, references: Sequence[Tensor], size: int
) -> Ticks[None]:
    """Run Algorithm 1 of HF-ADB: add the surrogate's denoising loss to each run's objective, and step both.

    `references` are posterior moments of clean images. It ticks once for each PGD step and training step.
    """
    model, generator, prompt = surrogate.model, surrogate.generator, surrogate.subject.prompt
    timesteps = (
        select_simac_timesteps(surrogate, references[0], spec.simac_bands) if spec.simac_bands else None
    )
    positions = [(run, index) for run in runs for index in range(len(run.batch.patches))]

    def compute_denoising_loss(weight: float, moments: Tensor) -> Tensor:
        return weight * model.compute_loss(
            model.sample_latents(moments, generator), text, generator, timesteps
        )

    @cache
    def encode_perturbed(position: int) -> Tensor:
        run, index = positions[position]
        image = run.batch.unbind(run.batch.images + run.perturbation)[index]
        return model.encoder(crop_center_square_tensor(image, size))

    with surrogate.freeze_weights():
        text = model.embed(prompt).clone()  # a captured step reads it at this address
        for run in runs:
            run.objective = replace(run.objective, denoising=partial(compute_denoising_loss, 1))
            run.objective = replace(
                run.objective, denoising=partial(compute_denoising_loss, _balance_denoising(run))
            )
    rounds = list(batched(interleave_runs(runs, surrogate.graphs), spec.pgd_steps))
    for index, steps in enumerate(rounds):
        training_steps = range(index * spec.train_steps, (index + 1) * spec.train_steps)
        with surrogate.restore_weights_on_exit():
            yield from surrogate.train(build_cyclic_sampler(references), training_steps)
            with surrogate.freeze_weights():
                text.copy_(model.embed(prompt))
                yield from chain.from_iterable(steps)
        if index + 1 < len(rounds):  # nothing would use the surrogate after the last round
            encode_perturbed.cache_clear()
            yield from surrogate.train(lambda index: encode_perturbed(index % len(positions)), training_steps)


def _balance_denoising(run: Run) -> float:
    """Return the weight at which the denoising term's gradient is about as large as all other terms'."""
    if not any(vae.weights.is_active for vae in run.objective.vaes):
        return 1
    # At the faint random start, the feature distances are near their minimum and have little gradient.
    leaf = project_perturbation(run.perturbation.sign() * run.batch.epsilon, run.batch).requires_grad_()
    terms = compute_loss(run.objective, run.sample_views(leaf.new_zeros(()))[0], leaf)
    denoising = compute_gradient({"denoising": terms.pop("denoising")}, leaf, retain_graph=True)
    return _DENOISING_RATIO * float(
        compute_gradient(terms, leaf).abs().mean() / (denoising.abs().mean() + TINY)
    )


def select_simac_timesteps(surrogate: Finetuner, moments: Tensor, band_count: int) -> Tensor:
    """Return the tenth of the timesteps where the loss has the largest gradient (SimAC, Wang et al. 2024).

    It measures the middle timestep of each of `band_count` equal bands, on `[1, 2C, h, w]` moments.
    """
    model, generator, norms = surrogate.model, surrogate.generator, []
    bands = torch.arange(len(model.alphas), device=model.device).tensor_split(band_count)
    with surrogate.freeze_weights():
        text = model.embed(surrogate.subject.prompt)
        for middles in batched([band[len(band) // 2] for band in bands], get_batch_size(model.device)):
            batch = moments.repeat(len(middles), 1, 1, 1).requires_grad_()
            latents = model.sample_latents(batch, generator)
            losses = model.compute_loss_at(
                latents, text, randn_like(latents, generator), torch.stack(middles)
            )
            norms.append(torch.autograd.grad(losses.sum(), batch)[0].abs().sum((1, 2, 3)))
    return torch.cat([bands[index] for index in torch.cat(norms).topk(band_count // 10).indices.tolist()])
