"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray 2016): a quarter of the multiplications, in fp32."""

from typing import Any

import torch
from torch import Tensor, nn

_DATA = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_FILTER = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_DATA, _FILTER, _OUTPUT = (torch.kron(matrix, matrix) for matrix in (_DATA, _FILTER, _OUTPUT))
_TILES_PER_CHUNK = 192
"""So few tiles stay in the processor's cache."""
_MIN_PIXELS, _MIN_PIXELS_CACHED = 20 * 20, 10 * 10
"""On a smaller feature map, transforming or reading the filters costs more than it saves."""


class WinogradConv(nn.Module):
    """A frozen 3x3 convolution of stride 1."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv.to(memory_format=torch.channels_last)
        self._filters: Tensor | None = None
        """The transformed filters, `[36, inputs, outputs]`. They take four times the weights' memory."""

    def forward(self, x: Tensor) -> Tensor:
        # Only the attack takes gradients, and only it repeats a layer often enough to justify the memory.
        caches = x.requires_grad or self._filters is not None
        if x[:, 0].numel() < (_MIN_PIXELS_CACHED if caches else _MIN_PIXELS):
            return self.conv(x)
        if (filters := self._filters) is None:
            taps = self.conv.weight.permute(2, 3, 1, 0)
            filters = (_FILTER @ taps.reshape(9, -1)).view(36, *taps.shape[2:])
            self._filters = filters if caches else None
        return _Convolve.apply(x, filters, self.conv.bias)


class _Convolve(torch.autograd.Function):
    """Saves no activation. The input gradient is a convolution with transposed and flipped filters."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
        ctx.filters = filters
        return _convolve(x, _DATA, filters, _OUTPUT).add_(bias[:, None, None])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        # Flipping each input and output tile equals flipping the filters, so both passes share them.
        return _convolve(gradient, _DATA.flip(1), ctx.filters.mT, _OUTPUT.flip(0)), None, None


def _convolve(x: Tensor, data_transform: Tensor, filters: Tensor, output_transform: Tensor) -> Tensor:
    (count, channels, height, width), outputs = x.shape, filters.shape[2]
    tiles = _pad_to_tiles(x).unfold(1, 6, 4).unfold(2, 6, 4).movedim(3, 5)
    rows, columns = tiles.shape[1:3]
    y, chunk_rows = x.new_empty(count, rows, 4, columns, 4, outputs), max(1, _TILES_PER_CHUNK // columns)
    for chunk, destination in zip(tiles.split(chunk_rows, 1), y.split(chunk_rows, 1), strict=True):
        flat = chunk.reshape(-1, 36, channels)
        products = data_transform.expand(len(flat), -1, -1).bmm(flat).transpose(0, 1) @ filters
        blocks = output_transform.expand(len(flat), -1, -1).bmm(products.transpose(0, 1))
        destination.copy_(blocks.view(count, -1, columns, 4, 4, outputs).transpose(2, 3))
    return y.view(count, 4 * rows, 4 * columns, outputs)[:, :height, :width].permute(0, 3, 1, 2)


def _pad_to_tiles(x: Tensor) -> Tensor:
    """Zero-pad `[N, C, H, W]` to whole tiles, with channels last. `F.pad` would write each element twice."""
    count, channels, height, width = x.shape
    padded = x.new_empty(count, height + 2 + -height % 4, width + 2 + -width % 4, channels)
    padded[:, 1 : height + 1, 1 : width + 1] = x.movedim(1, 3)
    for border in (padded[:, :1], padded[:, height + 1 :], padded[:, :, :1], padded[:, :, width + 1 :]):
        border.zero_()
    return padded
