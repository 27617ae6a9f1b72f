"""Load the encoder and the decoder of any diffusers VAE that has a Gaussian posterior."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from hfadb.models.device import get_compute_dtype
from hfadb.models.fast import optimize_for_input_gradient
from hfadb.models.registry import translate_load_errors
from hfadb.models.smooth_gradients import SkipGradient
from hfadb.models.vae_registry import SD_VAE_SPEC, VaeSpec, resolve_vae
from hfadb.pixels.tensors import to_levels, to_unit

_IMAGE_VAE_CLASSES = ("AutoencoderKL", "AutoencoderKLFlux2")
_VIDEO_VAE_CLASSES = ("AutoencoderKLQwenImage", "AutoencoderKLWan")
"""These take an image as a video of one frame."""
_CACHE_SIZE = 8


@dataclass(frozen=True, eq=False)
class Encoder:
    network: nn.Module
    dtype: torch.dtype
    device: torch.device
    latent_channels: int
    stride: int
    """Image pixels per latent cell, along one axis."""
    latent_scale: float
    """The factor that brings latents to about unit variance."""

    def __call__(self, images: Tensor) -> Tensor:
        """Encode `[N, 3, H, W]` levels into the posterior's mean and log variance, `[N, 2C, h, w]`."""
        return self.network(to_unit(images).to(self.dtype)).float()

    def encode_mean(self, images: Tensor) -> Tensor:
        """Encode `[N, 3, H, W]` levels into the posterior's mean, `[N, C, h, w]`."""
        return self(images)[:, : self.latent_channels]


@dataclass(frozen=True)
class Decoder:
    network: nn.Module
    dtype: torch.dtype

    def __call__(self, latents: Tensor) -> Tensor:
        """Decode unscaled latents `[N, C, h, w]` into `[N, 3, H, W]` levels."""
        return to_levels(self.network(latents.to(self.dtype)))


class _SingleFrameAdapter(nn.Module):
    """Runs a video VAE's encoder or decoder on `[N, C, H, W]` tensors."""

    def __init__(self, vae: Any, encodes: bool) -> None:
        super().__init__()
        self.vae, self.encodes = vae, encodes

    def forward(self, batch: Tensor) -> Tensor:
        video = batch[:, :, None]
        output = self.vae.encode(video).latent_dist.parameters if self.encodes else self.vae.decode(video)[0]
        return output[:, :, 0]


def read_vae(spec: VaeSpec = SD_VAE_SPEC) -> Any:
    """Read a frozen diffusers VAE from the root of its source, or else from the `vae` subdirectory."""
    import diffusers  # takes seconds, which a rejected file need not wait for

    def read(source: str, **options: Any) -> Any:
        try:
            config = diffusers.AutoencoderKL.load_config(source, **options)
        except OSError:
            options["subfolder"] = "vae"
            config = diffusers.AutoencoderKL.load_config(source, **options)
        if (name := config.get("_class_name")) not in (known := _IMAGE_VAE_CLASSES + _VIDEO_VAE_CLASSES):
            raise ValueError(f"its class must be one of {', '.join(known)}, got {name}")
        return getattr(diffusers, name).from_pretrained(source, **options)

    with translate_load_errors(spec.weights):
        return spec.weights.load(read).requires_grad_(False)


def load_encoder(source: str | None, device: torch.device) -> Encoder:
    """Load the encoder of the VAE or pipeline `source`. None selects the default VAE."""
    return _load_encoder(resolve_vae(source), device)


def load_smooth_encoder(source: str | None, device: torch.device) -> Encoder:
    """Load the same encoder, with a gradient that skips the mid block if the VAE's spec asks for that."""
    encoder = load_encoder(source, device)
    return _skip_mid_block_gradient(encoder) if resolve_vae(source).has_noisy_mid_block else encoder


@lru_cache(_CACHE_SIZE)
def _skip_mid_block_gradient(encoder: Encoder) -> Encoder:
    body, *tail = encoder.network.children()
    layers = dict(body.named_children())
    network = nn.Sequential(
        layers["conv_in"],
        *layers["down_blocks"].children(),
        SkipGradient(layers["mid_block"]),
        *(layers[name] for name in ("conv_norm_out", "conv_act", "conv_out")),
        *tail,
    )
    return replace(encoder, network=network)


def load_decoder(source: str | None, device: torch.device) -> Decoder:
    """Load the decoder of the VAE or pipeline `source`. None selects the default VAE."""
    return _load_decoder(resolve_vae(source), device)


def build_encoder(vae: Any, device: torch.device, dtype: torch.dtype) -> Encoder:
    """Build an `Encoder` from the layers of `vae`, which it modifies in place."""
    config = vae.config
    if type(vae).__name__ in _VIDEO_VAE_CLASSES:
        network: nn.Module = _SingleFrameAdapter(vae, encodes=True).to(device, dtype)
        scale = len(config.latents_std) / sum(config.latents_std)
        return Encoder(network, dtype, device, config.z_dim, vae.spatial_compression_ratio, scale)
    network = optimize_for_input_gradient(_chain_layers(vae.encoder, vae.quant_conv), device, dtype)
    stride = 2 ** (len(config.block_out_channels) - 1)
    return Encoder(network, dtype, device, config.latent_channels, stride, config.get("scaling_factor", 1))


@lru_cache(_CACHE_SIZE)
def _load_encoder(spec: VaeSpec, device: torch.device) -> Encoder:
    return build_encoder(read_vae(spec), device, _get_dtype(spec, device))


@lru_cache(_CACHE_SIZE)
def _load_decoder(spec: VaeSpec, device: torch.device) -> Decoder:
    vae, dtype = read_vae(spec), _get_dtype(spec, device)
    if type(vae).__name__ in _VIDEO_VAE_CLASSES:
        return Decoder(_SingleFrameAdapter(vae, encodes=False).to(device, dtype), dtype)
    return Decoder(
        optimize_for_input_gradient(_chain_layers(vae.post_quant_conv, vae.decoder), device, dtype), dtype
    )


def _get_dtype(spec: VaeSpec, device: torch.device) -> torch.dtype:
    return torch.float32 if spec.requires_fp32 else get_compute_dtype(device)


def _chain_layers(*layers: nn.Module | None) -> nn.Module:
    """Chain the layers that exist: FLUX.1's VAE has no `quant_conv` and no `post_quant_conv`."""
    return nn.Sequential(*(layer for layer in layers if layer is not None))
