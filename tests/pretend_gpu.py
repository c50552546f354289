"""A pretend GPU, which guards the CUDA path on a machine without one.

Its tensors are CPU tensors whose storage is marked. They say that they are on CUDA, and obey its rules: they do not
turn into NumPy arrays, and do not mix with unmarked tensors.
"""

import contextlib
import weakref
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

MAY_MIX = ("copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type")
ANSWERS = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.marked = weakref.WeakSet()

    def holds(self, value):
        return isinstance(value, Tensor) and not value.is_sparse and value.untyped_storage() in self.marked

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name == "__get__" and function.__self__.__name__ in ANSWERS and self.holds(args[0]):
            return ANSWERS[function.__self__.__name__]
        if name in ("to", "cpu", "cuda"):
            return self.moved(*args, name) if name != "to" else self.moved(*args, **kwargs)
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        on_gpu = self.holds(args[0]) if name in MAY_MIX else any(map(self.holds, tensors))
        if on_gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if on_gpu and name not in MAY_MIX and any(each.ndim and not self.holds(each) for each in tensors):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = str(kwargs["device"]).startswith("cuda"), "cpu"
        return self.mark(function(*args, **kwargs), on_gpu)

    def moved(self, tensor, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        on_gpu = self.holds(tensor) if device is None else device.type == "cuda"
        return self.mark(tensor.to(dtype or tensor.dtype, copy=on_gpu != self.holds(tensor)), on_gpu)

    def mark(self, result, on_gpu):
        self.marked.update(
            each.untyped_storage() for each in tree_leaves(result) if on_gpu and isinstance(each, Tensor)
        )
        return result


@contextlib.contextmanager
def pretend_gpu():
    """Gives the mock that stands for torch.cuda.manual_seed_all."""
    started = mock.Mock()
    cuda = {
        "is_available": lambda: True,
        "init": started,
        "is_initialized": lambda: started.called,
        "current_device": lambda: 0,
        "get_device_name": lambda: "Pretend GPU",
        "synchronize": mock.Mock(),
        "get_rng_state": mock.Mock(),
        "set_rng_state": mock.Mock(),
        "manual_seed_all": mock.Mock(),
    }
    with mock.patch.multiple(torch.cuda, **cuda), PretendGpu():
        yield cuda["manual_seed_all"]
