"""Layers whose forward pass is exact, and whose backward pass omits what differs from view to view.

Exact gradients of two views of one image are nearly orthogonal, so PGD spends most of each step on noise.
"""

from typing import Any

import torch
from torch import Tensor, nn

from hfadb.pixels.tensors import TINY

_RELU_TEMPERATURE = 0.3
"""The width of the smooth step, as a fraction of the channel's standard deviation."""


class SkipGradient(nn.Module):
    """Backpropagates through a residual block's skip connection alone (Wu et al. 2020)."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.block(x, *args, **kwargs).detach() + (x - x.detach())


class SmoothReLU(nn.Module):
    """A ReLU whose derivative is a sigmoid in place of a step."""

    def forward(self, x: Tensor) -> Tensor:
        return _SmoothReLU.apply(x)


class _SmoothReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x.relu()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        [x] = ctx.saved_tensors
        centered = x - x.mean((2, 3), keepdim=True)
        width = _RELU_TEMPERATURE * centered.float().square_().mean((2, 3), keepdim=True).sqrt() + TINY
        return (x / width).sigmoid_().mul_(gradient).to(gradient.dtype)
