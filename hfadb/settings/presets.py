"""The presets. Pixel amounts are in levels, out of 255."""

from dataclasses import replace

from hfadb.settings.attack import (
    FixedViews,
    FramePatches,
    GradedBudget,
    HeadPatches,
    LossWeights,
    MaskedBudget,
    Preset,
    RandomViews,
    Schedule,
    StepRule,
    Surrogate,
    Upsampler,
)
from hfadb.settings.recipes import Training

PAPER_AREA = 0.03
PAPER = MaskedBudget(edge=63.75, base=1.275, area=PAPER_AREA)

_PAPER_PRESET = Preset(
    revision=1,
    budget=PAPER,
    patches=FramePatches(),
    upsampler=Upsampler(compensates=True, overshoot=3),
    encoder=Schedule(
        12,
        StepRule(epsilon_fraction=1.5, decay=0.8, momentum=0.8),
        LossWeights(distance=1),
        FixedViews(),
        random_start=1,
    ),
    aspl=Schedule(
        300, StepRule(levels=0.6375), LossWeights(), FixedViews(), Surrogate(6, 3, Training(None, 5e-7))
    ),
)


def _build_graded_preset(
    budget: GradedBudget, head: Schedule, head_steps: int, background: Schedule
) -> Preset:
    """Build a preset. ASPL takes whole views at the trainer's size, as its UNet expects."""
    assert isinstance(head.views, RandomViews)
    return Preset(
        revision=6,
        budget=budget,
        patches=HeadPatches(small_face_fraction=0.02),
        upsampler=Upsampler(compensates=False),
        encoder=head.with_steps(head_steps),
        aspl=replace(
            head,
            views=replace(head.views, tile_fraction=1),
            surrogate=Surrogate(12, 2, Training(4, 1e-4), simac_bands=20),
        ),
        background=background,
    )


BALANCED = GradedBudget(rms=6, skin=2.1, features=1.2, detail=2, edges=4, chroma=0.8, dark_reduction=0.3)
STRONG = GradedBudget(rms=12, skin=2, features=1.4, detail=2, edges=3, plain=1, chroma=0.35, background=1)
_BALANCED_SCHEDULE = Schedule(
    steps=56,
    step_rule=StepRule(
        epsilon_fraction=0.24, decay=0.85, momentum=0.6, exponent=0.8, chroma_weight=0.35, high_pass=0.6
    ),
    loss=LossWeights(target=0.2, round_trip=1, viewer=0.4),
    views=RandomViews(tile_fraction=13 / 32, bilateral_fraction=0.25),
    random_start=0.06,
    smooths_gradient=True,
)
_STRONG_SCHEDULE = replace(
    _BALANCED_SCHEDULE,
    loss=LossWeights(target=0.05, round_trip=1, viewer=0.3),
    extra_losses=(("stabilityai/sdxl-vae", LossWeights(target=0.06)),),
    views=RandomViews(tile_fraction=13 / 32, bilateral_fraction=0.4),
)
# The targeted term alone draws an even texture, and converges in few steps.
_STRONG_BACKGROUND = replace(_STRONG_SCHEDULE, loss=LossWeights(target=0.1)).with_steps(6)

PRESETS = {
    "balanced": _build_graded_preset(BALANCED, _BALANCED_SCHEDULE, 80, _BALANCED_SCHEDULE.with_steps(9)),
    "strong": _build_graded_preset(STRONG, _STRONG_SCHEDULE, 96, _STRONG_BACKGROUND),
    "paper": _PAPER_PRESET,
    "adb": replace(_PAPER_PRESET, budget=MaskedBudget(edge=2.55, base=2.55, area=0)),
}
