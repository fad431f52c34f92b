"""accelerate(): replaces kernels of PyTorch and torchvision inside the dispatcher.

A replacement returns None to decline a call, which then goes to the kernel that it replaced.
"""

import functools
import importlib
import importlib.util
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

import poolkit
from poolkit.torch import _replacements
from poolkit.torch._dispatcher import unregister, untraced

_lock = threading.Lock()
_active: dict[str, list[torch.library.Library]] = {}


def _kernel(name: str, key: str, replacement: Callable[..., Any]) -> Callable[..., Any]:
    original = torch.library.get_kernel(name, key)

    def kernel(keys: torch.DispatchKeySet, *arguments: Any) -> Any:
        result = replacement(*arguments)
        return original.call_boxed(keys, *arguments) if result is None else result

    return untraced(kernel)


def _install(device: str) -> list[torch.library.Library]:
    table = [(name, device, kernel) for name, kernel in _replacements.MAX_POOL_KERNELS.items()]
    for axes in (1, 2, 3):
        # PyTorch builds these from the forms with indices, above autograd. Replacing them there
        # saves the indices; inference mode skips autograd and arrives at the device's key.
        pool = functools.partial(_replacements.max_pool, axes)
        table += [(f"aten::max_pool{axes}d", key, pool) for key in (f"Autograd{device}", device)]
    if importlib.util.find_spec("torchvision"):
        importlib.import_module("torchvision")  # Its operators must exist to be replaced.
        table += [(name, device, kernel) for name, kernel in _replacements.ROI_KERNELS.items()]

    # Registering under one key changes what others resolve to, so all originals are taken first.
    kernels = [(name, key, _kernel(name, key, replacement)) for name, key, replacement in table]
    libraries = {space: torch.library.Library(space, "IMPL") for space in ("aten", "torchvision")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, key, kernel in kernels:
            library = libraries[name.partition("::")[0]]
            library.impl(name, kernel, key, with_keyset=True, allow_override=True)
    return list(libraries.values())


def _switch_to(devices: Sequence[str]) -> list[str]:
    """Returns the devices that were accelerated before."""
    with _lock:
        before = list(_active)
        for device in set(before) - set(devices):
            for library in _active.pop(device):
                unregister(library)
        for device in set(devices) - set(before):
            _active[device] = _install(device)
        return before


class accelerate:
    """Switches existing models over to poolkit's ROI operators and max pooling, or back.

    Like torch.set_grad_enabled, it takes effect when called, and as a context manager it restores
    the earlier state on leaving. The switch holds for the whole process, so make it while no other
    thread is running a model. Whatever poolkit has no tuned kernel for goes to the original.

        accelerate()          # From here on.
        accelerate(False)     # Back to the originals.
        with accelerate():    # Within the block.
            model(images)

    Args:
        enabled: False restores the originals.
        cuda: Also takes CUDA tensors, if poolkit.has_cuda().
    """

    def __init__(self, enabled: bool = True, *, cuda: bool = False) -> None:
        devices = ["CPU", "CUDA"] if cuda and poolkit.has_cuda() else ["CPU"]
        self._devices = devices if enabled else []
        self._before = _switch_to(self._devices)

    def __enter__(self) -> None:
        _switch_to(self._devices)  # In case this object has been used and left before.

    def __exit__(self, *exception: object) -> None:
        _switch_to(self._before)
