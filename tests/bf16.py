import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


class EmulatedBf16(TorchDispatchMode):
    """Round the inputs and the result, and add up in fp32, as bf16 instructions do, on any processor."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        products = ("convolution", "convolution_backward", "mm", "addmm", "bmm")
        if func.overloadpacket.__name__ not in products or args[0].dtype != torch.bfloat16:
            return func(*args, **kwargs or {})
        exact = func(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs or {})
        return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, exact)
