"""Images as `[N, 3, H, W]` tensors, in levels from 0 to 255."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from hfadb.errors import ComputeError
from hfadb.pixels.arrays import Pixels, Shape, get_center_square_slices, get_shape, to_pixels

TINY = 1e-30
"""Added to a divisor that may be 0."""
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def to_tensor(rgb: np.ndarray, device: torch.device) -> Tensor:
    """Convert `[H, W, C]` to `[1, C, H, W]`."""
    return torch.tensor(np.ascontiguousarray(rgb), device=device).permute(2, 0, 1)[None].float().contiguous()


def to_array(image: Tensor) -> np.ndarray:
    """Convert `[1, C, H, W]` to a float array of `[H, W, C]`."""
    return image[0].detach().permute(1, 2, 0).float().contiguous().cpu().numpy()


def to_rgb_array(image: Tensor) -> Pixels:
    """Convert a model's `[1, 3, H, W]` output to 8-bit pixels."""
    require_finite(image, "a model's output")
    return to_pixels(to_array(image))


def to_unit(levels: Tensor) -> Tensor:
    """Scale to [-1, 1], the range of diffusion models."""
    return levels / 127.5 - 1


def to_levels(unit: Tensor) -> Tensor:
    return (unit.float() + 1) * 127.5


def normalize_imagenet(levels: Tensor) -> Tensor:
    channels = zip(levels.split(1, dim=1), _IMAGENET_MEAN, _IMAGENET_STD, strict=True)
    return torch.cat([(channel / 255 - mean) / std for channel, mean, std in channels], dim=1)


def create_generator(seed: int, device: torch.device) -> Generator:
    return Generator(device).manual_seed(seed)


def randn_like(tensor: Tensor, generator: Generator) -> Tensor:
    return torch.randn(tensor.shape, generator=generator, device=tensor.device)


def compute_luma(rgb: Tensor) -> Tensor:
    """Return the `[N, 1, H, W]` luma of BT.601."""
    return 0.299 * rgb[:, :1] + 0.587 * rgb[:, 1:2] + 0.114 * rgb[:, 2:]


def compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Return each sample's mean, weighted by `mask`, as `[N, 1, 1, 1]`. An empty mask gives 0."""
    weighted, area = (x.mean((1, 2, 3), keepdim=True) for x in (mask * values, mask))
    return weighted / (area + TINY)


def resize_tensor(images: Tensor, shape: Shape) -> Tensor:
    """Resize with Pillow's bicubic filter."""
    if get_shape(images[0, 0]) == shape:
        return images
    return F.interpolate(images, shape, mode="bicubic", antialias=True)


def crop_center_square_tensor(images: Tensor, size: int) -> Tensor:
    """Crop the center square and resize it to `size` pixels, as DreamBooth's loader does."""
    rows, columns = get_center_square_slices(get_shape(images[0, 0]))
    return resize_tensor(images[..., rows, columns], (size, size))


def require_finite(tensor: Tensor, description: str = "the loss") -> None:
    if not tensor.isfinite().all():
        raise ComputeError(f"{description} is not finite: check the model's weights, or try another --seed")
