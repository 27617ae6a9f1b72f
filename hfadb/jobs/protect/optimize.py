"""Load an engine's models, and run the attack on a group of patches."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import torch

from hfadb.attack.loss import Objective, VaeLoss
from hfadb.attack.patches import Patch
from hfadb.attack.runs import Run, create_runs, interleave_runs
from hfadb.estimates.hardware import has_memory_for_graphs
from hfadb.jobs.protect.engines import list_vae_losses, resolve_schedule
from hfadb.models.device import resolve_device
from hfadb.models.graphs import CudaGraphCache
from hfadb.models.quick_decoder import load_quick_decoder
from hfadb.models.resnet import load_resnet
from hfadb.models.vae import load_encoder, load_smooth_encoder
from hfadb.models.vae_registry import resolve_vae
from hfadb.pixels.arrays import Pixels, crop_center_square
from hfadb.pixels.tensors import create_generator
from hfadb.progress import Job, ProgressTracker
from hfadb.settings.attack import Schedule
from hfadb.settings.options import SUBJECTS, Settings


def load_objective(settings: Settings, device: torch.device, schedule: Schedule | None = None) -> Objective:
    """Load the models of a schedule's loss, all but ASPL's surrogate. The default is a head's schedule."""
    schedule = schedule or resolve_schedule(settings)
    vaes = [
        VaeLoss(
            weights,
            (load_smooth_encoder if schedule.smooths_gradient else load_encoder)(source, device),
            load_quick_decoder(source, device) if weights.round_trip else None,
            resolve_vae(source).gradient_clip_fraction,
        )
        for source, weights in list_vae_losses(settings, schedule)
    ]
    uses_resnet = any(vae.weights.round_trip or vae.weights.viewer for vae in vaes)
    return Objective(vaes, load_resnet(device) if uses_resnet else None)


def optimize_patches(
    patches: Sequence[tuple[Patch, Schedule]], references: Sequence[Pixels], settings: Settings, stage: str
) -> Job[list[Run]]:
    """Run each patch's schedule, and return the finished runs. `references` are clean images for ASPL."""
    size, device = settings.size, resolve_device(settings.device)
    generator = create_generator(settings.seed, device)
    runs = create_runs(patches, settings.budget, size, partial(load_objective, settings, device), generator)
    longest = max((run.schedule for run in runs), key=lambda schedule: schedule.steps)
    tracker = ProgressTracker(sum(run.schedule.steps for run in runs) + longest.training_steps)
    if not longest.surrogate:
        graphs = CudaGraphCache(generator, has_memory_for_graphs(device, whole_model=False))
        yield from tracker.track(stage, (tick for tick in chain.from_iterable(interleave_runs(runs, graphs))))
        return runs

    # Imported here, so that the encoder engine starts without the text encoder's libraries.
    from hfadb.attack.aspl import run_aspl
    from hfadb.dreambooth.train import create_finetuner
    from hfadb.jobs.training.class_images import encode_class_images, encode_images
    from hfadb.models.diffusion import load_diffusion

    model, subject = load_diffusion(settings.model, device), SUBJECTS[settings.subject]
    priors = yield from encode_class_images(
        model, subject.class_prompt, model.profile.surrogate_class_images, size
    )
    moments = encode_images(
        model, references or [crop_center_square(patch.rgb, size) for patch, _ in patches]
    )
    with create_finetuner(model, longest.surrogate.training, subject, priors, generator) as surrogate:
        yield from tracker.track(stage, run_aspl(runs, longest.surrogate, surrogate, moments, size))
    return runs
