"""Patches as one batch of tensors, padded to a common shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional as F

from hfadb.attack.budget import compute_bounds
from hfadb.attack.patches import Patch
from hfadb.pixels.arrays import get_shape
from hfadb.pixels.filters import GaussianBlur
from hfadb.pixels.tensors import to_tensor
from hfadb.settings.attack import Budget

_HIGH_PASS_SIGMA = 0.015
"""In face widths. Coarser components of a perturbation show as blotches."""
_NOMINAL_FACE_FRACTION = 1 / 3
"""The face width assumed for a patch without a face, as a fraction of its short side."""
_UNBOUNDED_CHROMA = 2 * 255
"""No perturbation reaches it. It stands for infinity, whose product with a share of 0 is NaN."""


@dataclass(frozen=True, eq=False)
class PatchBatch:
    """`N` patches. Padding, at the bottom and the right, repeats the edge pixels and has an epsilon of 0."""

    patches: Sequence[Patch]
    images: Tensor
    """`[N, 3, H, W]`, in levels."""
    epsilon: Tensor
    """`[N, 1, H, W]`: each pixel's bound, in levels."""
    subject: Tensor
    """`[N, 1, H, W]`, from 0 to 1: the face or, in a patch without one, the pixels that have a budget."""
    interior: Tensor
    """`[N, 1, H, W]`: the middle of the face or, in a patch without one, the subject."""
    max_rms: Tensor
    """`[N, 1, 1, 1]`: the bound on the perturbation's root mean square on the subject."""
    max_chroma: Tensor
    """`[N, 1, H, W]`: the bound on a channel's difference from the channel mean; 0 for a gray image."""
    low_pass: GaussianBlur
    target_cache: dict[object, Tensor] = field(default_factory=dict)
    """The targeted loss's maps for each encoder."""

    def unbind(self, maps: Tensor) -> list[Tensor]:
        """Split `[N, C, H, W]` into one `[1, C, h, w]` tensor for each patch, without the padding."""
        shapes = [get_shape(patch.rgb) for patch in self.patches]
        return [row[..., :height, :width] for row, (height, width) in zip(maps.split(1), shapes, strict=True)]


def collate_patches(patches: Sequence[Patch], budget: Budget, device: torch.device) -> PatchBatch:
    """Move the patches to `device`, and compute their bounds under `budget`."""
    height, width = (max(patch.rgb.shape[axis] for patch in patches) for axis in (0, 1))

    def stack_padded(maps: Sequence[Tensor], mode: str = "constant") -> Tensor:
        return torch.cat([F.pad(x, (0, width - x.shape[3], 0, height - x.shape[2]), mode) for x in maps])

    def to_column(values: Sequence[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device).view(-1, 1, 1, 1)

    images = [to_tensor(patch.rgb, device) for patch in patches]
    epsilons, subjects, interiors, shares, fractions = zip(
        *(compute_bounds(budget, *pair) for pair in zip(patches, images, strict=True)), strict=True
    )
    rms_fractions = torch.cat(fractions)
    chroma = min(budget.rms * budget.chroma, _UNBOUNDED_CHROMA)
    is_gray = [bool((patch.rgb == patch.rgb[..., :1]).all()) for patch in patches]
    max_chroma = rms_fractions * to_column([0 if gray else chroma for gray in is_gray])
    face_widths = [
        patch.face.width if patch.face else _NOMINAL_FACE_FRACTION * min(get_shape(patch.rgb))
        for patch in patches
    ]
    return PatchBatch(
        patches,
        images=stack_padded(images, "replicate"),
        epsilon=stack_padded(epsilons),
        subject=stack_padded(subjects),
        interior=stack_padded(interiors),
        max_rms=budget.rms * rms_fractions,
        max_chroma=max_chroma * stack_padded(shares),
        low_pass=GaussianBlur([_HIGH_PASS_SIGMA * face_width for face_width in face_widths], device),
    )
