"""A truncated decoder for the attack, at a fifth of the FLOPs: the VAE's first layers and a small readout."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from hfadb.models.device import get_compute_dtype
from hfadb.models.fast import optimize_for_input_gradient
from hfadb.models.smooth_gradients import SkipGradient
from hfadb.models.vae import Decoder, load_decoder, read_vae
from hfadb.models.vae_registry import VaeSpec, resolve_vae

_FEATURE_CHANNELS, _GROUP_COUNT, _HIDDEN_CHANNELS, _FEATURE_STRIDE, _LATENT_STD = 512, 32, 64, 4, 5


class Readout(nn.Module):
    """Predicts the decoder's output from its early features and from the latents, which keep the colors."""

    def __init__(self) -> None:
        super().__init__()
        hidden = _HIDDEN_CHANNELS
        self.from_features = nn.Conv2d(_FEATURE_CHANNELS, hidden, 1)
        self.from_latents, self.middle, self.to_pixels = (
            nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")
            for inputs, outputs in ((4, hidden), (hidden, hidden), (hidden, 3 * _FEATURE_STRIDE**2))
        )

    def forward(self, features: Tensor, latents: Tensor) -> Tensor:
        hidden = self.from_features(F.group_norm(features, _GROUP_COUNT))
        hidden = hidden + F.interpolate(self.from_latents(latents / _LATENT_STD), hidden.shape[2:])
        return F.pixel_shuffle(self.to_pixels(hidden + self.middle(F.silu(hidden))), _FEATURE_STRIDE)


class QuickDecoder(nn.Module):
    def __init__(self, layers: nn.Module, readout: Readout) -> None:
        super().__init__()
        self.layers, self.readout = layers, readout

    def forward(self, latents: Tensor) -> Tensor:
        return self.readout(self.layers(latents), latents)


def truncate_decoder(vae: Any) -> nn.Module:
    """Return the decoder up to its first block at a quarter of the image size. It modifies `vae` in place."""
    coarse, finer = vae.decoder.up_blocks[:2]
    finer.resnets, finer.upsamplers = finer.resnets[:1], None
    for blocks, indices in ((vae.decoder.mid_block.attentions, [0]), (coarse.resnets, [0, 1])):
        for index in indices:
            blocks[index] = SkipGradient(blocks[index])
    return nn.Sequential(vae.post_quant_conv, vae.decoder.conv_in, vae.decoder.mid_block, coarse, finer)


def load_quick_decoder(source: str | None, device: torch.device) -> Decoder:
    """Load the truncated decoder of the VAE `source`, or its whole decoder if it has no readout."""
    spec = resolve_vae(source)
    return _load_quick_decoder(spec, spec.readout, device) if spec.readout else load_decoder(source, device)


@lru_cache(maxsize=2)  # on a GPU and on the CPU
def _load_quick_decoder(spec: VaeSpec, readout_path: Path, device: torch.device) -> Decoder:
    readout, dtype = Readout().requires_grad_(False), get_compute_dtype(device)
    readout.load_state_dict(load_file(readout_path))
    layers = optimize_for_input_gradient(truncate_decoder(read_vae(spec)), device, dtype)
    return Decoder(QuickDecoder(layers, readout.to(device, dtype)), dtype)
