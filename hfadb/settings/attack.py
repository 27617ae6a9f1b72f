"""The parts that a preset is built from. Pixel amounts are in levels, out of 255."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from hfadb.settings.recipes import Training


@dataclass(frozen=True)
class MaskedBudget:
    """An epsilon of `edge` on the `area` fraction of pixels in the paper's mask, and of `base` elsewhere."""

    edge: float
    base: float
    area: float
    rms: ClassVar[float] = math.inf
    chroma: ClassVar[float] = math.inf
    background: ClassVar[float] = 1

    @property
    def largest(self) -> float:
        return self.edge


@dataclass(frozen=True)
class GradedBudget:
    """An epsilon for each kind of region, as a multiple of `rms`."""

    rms: float
    """The strength: the upper bound on the perturbation's root mean square on a face."""
    skin: float
    features: float
    """Eyes, lips and teeth."""
    detail: float
    """Dense texture, such as hair, cloth and leaves."""
    edges: float = 0
    """High-contrast edges, such as the brows and the hairline, where a large change outlives a purifier."""
    plain: float = 0
    """Untextured regions, which never get less than the paper's base budget."""
    chroma: float = math.inf
    """The bound on each channel's difference from the mean of the three channels."""
    background: float = 0
    """The fraction of the budget that the image outside the heads gets, if the faces are large."""
    dark_reduction: float = 0
    """The fraction by which the RMS and chroma bounds fall on the darkest face."""

    @property
    def largest(self) -> float:
        return self.rms * max(self.skin, self.features, self.detail, self.edges, self.plain)


type Budget = MaskedBudget | GradedBudget


@dataclass(frozen=True)
class FramePatches:
    """One patch: the whole image at the trainer's size."""

    targets_faces: ClassVar[bool] = False


@dataclass(frozen=True)
class HeadPatches:
    """A patch for each head, and one for the rest of the image where the budget or the faces' size asks."""

    small_face_fraction: float
    """If the faces cover less than this fraction of the image, the rest gets the whole budget."""
    targets_faces: ClassVar[bool] = True


type PatchExtractor = FramePatches | HeadPatches


@dataclass(frozen=True)
class FixedViews:
    """The same tiles at every step: the whole frame, on the latent grid of its center square."""


@dataclass(frozen=True)
class RandomViews:
    """Tiles at a random zoom and offset, after a site's JPEG (expectation over transformation)."""

    tile_fraction: float
    """Side of a head's tile, as a fraction of the trainer's size."""
    face_region: float = 1.2
    """Side of the square around a face that its tiles are drawn from, in face widths."""
    zoom_exponent: float = 1.8
    """Above 1, small zooms are drawn more often. The perturbation has most effect there."""
    large_zoom_fraction: float = 0.1
    """Fraction of a head's views that are for trainers of up to twice the size."""
    bilateral_fraction: float = 0
    """Fraction of views that pass through the paper's bilateral filter."""


type ViewSampler = FixedViews | RandomViews


@dataclass(frozen=True)
class Upsampler:
    """How a perturbation is resized from its patch to the image's own resolution."""

    compensates: bool
    """Whether it is sharpened first, so that the budget holds after a trainer's downscaling."""
    overshoot: int = 1
    """The bound on one pixel's change, as a multiple of its patch's largest epsilon."""


@dataclass(frozen=True)
class StepRule:
    """The PGD update. The step size (alpha) is `levels` plus `epsilon_fraction` of each pixel's epsilon."""

    levels: float = 0
    epsilon_fraction: float = 0
    decay: float = 0
    """Fraction of the step size that is lost by the last step, linearly."""
    momentum: float = 0
    exponent: float = 0
    """Applied to the gradient's magnitude: 0 gives a sign step, and 1 an L2 step."""
    chroma_weight: float = 1
    """Weight of the step's chroma, relative to its luminance."""
    high_pass: float = 0
    """Fraction of the step's low frequencies that is removed."""


@dataclass(frozen=True)
class LossWeights:
    """The weight of each term on one VAE. `hfadb.attack.loss` defines the terms."""

    distance: float = 0
    target: float = 0
    round_trip: float = 0
    viewer: float = 0

    @property
    def is_active(self) -> bool:
        return self != LossWeights()


@dataclass(frozen=True)
class Surrogate:
    """How ASPL's surrogate trains: `train_steps` for each round of `pgd_steps`."""

    pgd_steps: int
    train_steps: int
    training: Training
    simac_bands: int = 0
    """Attack only the strongest tenth of this many bands of timesteps. With 0, attack all timesteps."""


@dataclass(frozen=True)
class Schedule:
    """One engine's PGD settings for one kind of patch."""

    steps: int
    step_rule: StepRule
    loss: LossWeights
    views: ViewSampler
    surrogate: Surrogate | None = None
    random_start: float = 0
    """The initial perturbation, as a fraction of epsilon. A distance has no gradient at 0."""
    smooths_gradient: bool = False
    """Whether the encoder's gradient omits the part that differs most between views."""
    extra_losses: tuple[tuple[str, LossWeights], ...] = ()
    """The source of each further VAE to attack beside the default one, with the weights of its terms."""

    def with_steps(self, steps: int | None) -> "Schedule":
        """Return the schedule with `steps` steps. Fewer steps are longer, unless they are sign steps."""
        steps, rule = steps or self.steps, self.step_rule
        fraction = rule.epsilon_fraction * (math.sqrt(self.steps / steps) if rule.exponent else 1)
        return replace(self, steps=steps, step_rule=replace(rule, epsilon_fraction=fraction))

    @property
    def trains_adapters(self) -> bool:
        return bool(self.surrogate and self.surrogate.training.rank)

    @property
    def training_steps(self) -> int:
        """The surrogate's step count: its copy trains in every round, and it in all rounds but the last."""
        if not self.surrogate:
            return 0
        return (2 * math.ceil(self.steps / self.surrogate.pgd_steps) - 1) * self.surrogate.train_steps


@dataclass(frozen=True)
class Preset:
    revision: int
    """Increment it when the perturbation changes, so that albums and `evaluate` keep old results apart."""
    budget: Budget
    patches: PatchExtractor
    upsampler: Upsampler
    encoder: Schedule
    aspl: Schedule
    background: Schedule | None = None
    """For a patch that is no head. With None, every patch takes the engine's schedule as it is."""
