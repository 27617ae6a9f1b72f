"""Differentiable filters and resampling for `[N, C, H, W]` tensors. None reads a tensor on the host."""

import math
from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from hfadb.pixels.tensors import TINY

_BILATERAL_RADIUS, _BILATERAL_SIGMA = 4, 50
"""The paper's purifier: a diameter of 9, and a sigma of 50 in both space and color."""
_CUBIC_A = -0.5
"""The parameter of Keys' cubic kernel that Pillow uses."""


class GaussianBlur:
    """A Gaussian blur with one sigma for each sample of a batch, in pixels."""

    def __init__(self, sigmas: Sequence[float], device: torch.device) -> None:
        radius = math.ceil(3 * max(sigmas))
        offsets = torch.arange(-radius, radius + 1, device=device)
        self._kernels = torch.stack([(-0.5 * (offsets / sigma) ** 2).softmax(0) for sigma in sigmas])

    def __call__(self, images: Tensor) -> Tensor:
        count, channels, height, width = images.shape
        kernels = self._kernels[:, None].expand(count, channels, -1).reshape(count * channels, 1, 1, -1)
        planes = F.pad(images.reshape(1, -1, height, width), [kernels.shape[3] // 2] * 4, mode="replicate")
        planes = planes.contiguous(memory_format=torch.channels_last)  # halves the time on a CPU
        planes = F.conv2d(F.conv2d(planes, kernels, groups=len(kernels)), kernels.mT, groups=len(kernels))
        return planes.contiguous().view(images.shape)


def gaussian_blur(images: Tensor, sigma: float) -> Tensor:
    return GaussianBlur([sigma], images.device)(images)


def bilateral_filter(images: Tensor) -> Tensor:
    """Apply the paper's bilateral filter as OpenCV computes it, with an L1 distance between colors."""
    radius, (height, width) = _BILATERAL_RADIUS, images.shape[2:]
    padded = F.pad(images, [radius] * 4, mode="reflect")
    total, weight_sum = torch.zeros_like(images), torch.zeros_like(images[:, :1])
    # One offset at a time stays in the processor's cache, which a tensor of all offsets does not.
    for y, x in product(range(2 * radius + 1), repeat=2):
        if (squared_distance := (y - radius) ** 2 + (x - radius) ** 2) <= radius**2:
            neighbors = padded[..., y : y + height, x : x + width]
            difference = (neighbors - images).abs().sum(1, keepdim=True)
            weight = ((squared_distance + difference**2) / (-2 * _BILATERAL_SIGMA**2)).exp()
            total, weight_sum = total + weight * neighbors, weight_sum + weight
    return total / weight_sum


def build_resampling_matrices(
    lengths: Tensor, scaled_lengths: Tensor, starts: Tensor, output_length: int, padded_length: int
) -> Tensor:
    """Return `[N, output_length, padded_length]` matrices that resize and crop one axis of a padded batch.

    Sample `n` has `lengths[n]` pixels, and is resized to `scaled_lengths[n]` with Pillow's bicubic filter.
    The output begins at the fractional position `starts[n]`. Past either end, the last pixel repeats.
    """
    lengths, scaled_lengths, starts = (x.view(-1, 1, 1) for x in (lengths, scaled_lengths, starts))
    outputs, inputs = (torch.arange(n, device=lengths.device) + 0.5 for n in (output_length, padded_length))
    zoom = scaled_lengths / lengths
    centers = (starts + outputs[:, None]).clamp(min=0.5).minimum(scaled_lengths - 0.5) / zoom
    x = ((inputs - centers) * zoom.clamp(max=1)).abs().clamp(max=2)
    weights = torch.where(
        x < 1, ((_CUBIC_A + 2) * x - _CUBIC_A - 3) * x**2 + 1, _CUBIC_A * (x - 1) * (x - 2) ** 2
    )
    weights = weights * (inputs < lengths)
    return weights / (weights.sum(2, keepdim=True) + TINY)
