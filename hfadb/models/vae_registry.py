"""The table of VAEs. It imports no torch, so settings and resume keys can use it."""

from dataclasses import dataclass, replace
from pathlib import Path

from hfadb.models.registry import SDXL_VAE, VAE, Weights


@dataclass(frozen=True)
class VaeSpec:
    """What hfadb must know of a VAE beyond its config, which gives the latent channels and the stride."""

    weights: Weights
    generators: str
    """The generators that use this VAE, as shown to users."""
    requires_fp32: bool = False
    gradient_clip_fraction: float = 0
    """Fraction of the input gradient's elements that the attack clips, by magnitude."""
    has_noisy_mid_block: bool = False
    """Whether PGD over random views gains more per step without the gradient of the encoder's mid block."""
    readout: Path | None = None
    """Weights of a readout for the truncated decoder. With None, the attack runs the whole decoder."""


SD_VAE_SPEC = VaeSpec(
    VAE,
    "Stable Diffusion 1 and 2",
    has_noisy_mid_block=True,
    readout=Path(__file__).with_name("readout.safetensors"),
)
VAE_SPECS = (
    SD_VAE_SPEC,
    # In bf16 its latents are up to 30% off. A few outliers would dominate its gradient.
    VaeSpec(SDXL_VAE, "SDXL", requires_fp32=True, gradient_clip_fraction=0.05, has_noisy_mid_block=True),
)


def resolve_vae(source: str | None) -> VaeSpec:
    """Return the spec for the Hub ID or directory of a VAE or a pipeline. None selects the default VAE."""
    source = source or VAE.source
    for spec in VAE_SPECS:
        if spec.weights.with_source(source) == spec.weights:
            return spec
    return VaeSpec(replace(VAE, title="the VAE").with_source(source), "the model that was given")
