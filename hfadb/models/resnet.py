"""ResNet-50, whose third stage measures how two images differ in their shapes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from hfadb.models.device import get_compute_dtype
from hfadb.models.quiet import disable_loading_bar
from hfadb.models.registry import RESNET, translate_load_errors
from hfadb.models.smooth_gradients import SmoothReLU
from hfadb.pixels.tensors import normalize_imagenet


@dataclass(frozen=True)
class ResNet:
    network: Any

    def __call__(self, levels: Tensor) -> Tensor:
        """Return the features of `[N, 3, H, W]` levels after the third stage."""
        batch = normalize_imagenet(levels).to(self.network.dtype, memory_format=torch.channels_last)
        return self.network(batch).last_hidden_state.float()


@lru_cache(maxsize=2)  # on a GPU and on the CPU
def load_resnet(device: torch.device) -> ResNet:
    from transformers import ResNetForImageClassification  # takes seconds

    with translate_load_errors(RESNET), disable_loading_bar():
        classifier = RESNET.load(
            ResNetForImageClassification.from_pretrained, dtype=get_compute_dtype(device)
        )
    network: Any = classifier.resnet
    del network.encoder.stages[3]
    for name, layer in list(network.named_modules(remove_duplicate=False)):
        if isinstance(layer, torch.nn.ReLU):
            network.set_submodule(name, SmoothReLU())
    return ResNet(network.requires_grad_(False).to(device, memory_format=torch.channels_last))
