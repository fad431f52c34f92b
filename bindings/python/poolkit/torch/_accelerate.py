"""accelerate(): replaces kernels of PyTorch and torchvision inside the dispatcher."""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import nn
from torch.utils._contextlib import context_decorator

import poolkit
from poolkit._call import Function
from poolkit.torch import _replacements, _span_replacements
from poolkit.torch._dispatcher import PLAIN_AT_AUTOGRAD, key_set, unregister, untraced, unwatched
from poolkit.torch._errors import BadType, raising_runtime_errors
from poolkit.torch._job import remembered
from poolkit.torch._modules import MultiScaleRoIAlign, StockPooler
from poolkit.torch._replacements import Replacement

_lock = threading.Lock()
_active: dict[str, list[torch.library.Library]] = {}


@functools.cache  # So that the answers outlast a switch.
def _remembering(replacement: Replacement) -> Replacement:
    return remembered(lambda *call: (run := replacement(*call)) and raising_runtime_errors(run))


def _needs_keys(key: str) -> bool:
    """Subclasses and transforms come after autograd, but are over when a call reaches a device."""
    return key.startswith("Autograd")


def _kernel(name: str, key: str, replacement: Replacement) -> Callable[..., Any]:
    original, prepare = torch.library.get_kernel(name, key), _remembering(replacement)
    own_keys = key_set(key)

    @unwatched
    def kernel(*arguments: Any) -> Any:
        result = (run := prepare(*arguments)) and run(*arguments)
        return original.call_boxed(own_keys, *arguments) if result is None else result

    @unwatched
    def kernel_with_keys(keys: torch.DispatchKeySet, *arguments: Any) -> Any:
        is_plain = keys.raw_repr() in PLAIN_AT_AUTOGRAD
        return kernel(*arguments) if is_plain else original.call_boxed(keys, *arguments)

    return kernel_with_keys if _needs_keys(key) else kernel


def _install(device: str) -> list[torch.library.Library]:
    table = [(name, device, kernel) for name, kernel in _replacements.MAX_POOL_KERNELS.items()]
    table += [(name, f"Autograd{device}", one) for name, one in _replacements.AT_AUTOGRAD.items()]
    table += [(name, device, kernel) for name, kernel in _span_replacements.KERNELS.items()]
    if device == "CPU":
        table += [(name, "QuantizedCPU", one) for name, one in _replacements.QUANTIZED.items()]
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
            library.impl(name, kernel, key, with_keyset=_needs_keys(key), allow_override=True)
    return list(libraries.values())


@dataclass(eq=False)
class _Request:
    devices: list[str]
    #: The object that made it, if it has no end. While that lives, it may yet begin a block.
    maker: "weakref.ref[accelerate] | None" = None

    def is_final(self) -> bool:
        return self.maker is not None and self.maker() is None


# The last one holds. Blocks on different threads, or in generators, may end in any order.
_requests: list[_Request] = []


@contextlib.contextmanager
def _changing_requests() -> Iterator[None]:
    with _lock:
        yield
        devices = _requests[-1].devices if _requests else []
        for device in _active.keys() - devices:
            for library in _active.pop(device):
                unregister(library)
        for device in devices - _active.keys():
            _active[device] = _install(device)


class accelerate:
    """Switches existing models over to poolkit's operators, or back.

    Like torch.set_grad_enabled, it takes effect when called, and as a context manager or a
    decorator it restores the earlier state on leaving. The switch holds for the whole process, so
    make it while no other thread is running a model. Whatever poolkit has no tuned kernel for, or
    would average to other bits, goes to the original.

        accelerate()          # From here on.
        accelerate(model)     # The same, and the model's pyramid poolers become poolkit's.
        accelerate(False)     # Back to the original kernels.
        with accelerate():    # Within the block.
            model(images)
        @accelerate()         # Within each call.
        def predict(images): ...

    Args:
        enabled: False restores the originals. A module also has each of its torchvision
            MultiScaleRoIAlign turned into poolkit's, in place; leaving a block turns them back.
        cuda: Also takes CUDA tensors, if poolkit.has_cuda(). Their gradients then repeat, so
            adaptive and 3-D pooling train under torch.use_deterministic_algorithms(True).
    """

    def __new__(cls, enabled: Any = True, *, cuda: bool = False) -> Any:
        is_bare_decorator = inspect.isroutine(enabled)
        return cls(cuda=cuda)(enabled) if is_bare_decorator else super().__new__(cls)

    @untraced
    def __init__(self, enabled: bool | nn.Module = True, *, cuda: bool = False) -> None:
        modules = list(enabled.modules()) if isinstance(enabled, nn.Module) else []
        devices = ["CPU", "CUDA"] if cuda and poolkit.has_cuda() else ["CPU"]
        self._devices = devices if modules or enabled else []
        self._poolers = [module for module in modules if type(module) is StockPooler]
        self._blocks: list[_Request] = []
        self._request = _Request(self._devices, weakref.ref(self))
        with _changing_requests():
            while len(_requests) > 1 and _requests[-1].is_final() and _requests[-2].is_final():
                del _requests[-2]
            _requests.append(self._request)
            self._make_poolers(MultiScaleRoIAlign)

    @untraced
    def __enter__(self) -> None:
        with _changing_requests():
            self._withdraw()
            self._blocks.append(_Request(self._devices))
            _requests.append(self._blocks[-1])
            self._make_poolers(MultiScaleRoIAlign)

    @untraced
    def __exit__(self, *exception: object) -> None:
        with _changing_requests():
            start = _requests.index(self._blocks.pop())
            # Switches that were made within the block end with it. Other blocks go on.
            _requests[start:] = [later for later in _requests[start + 1 :] if not later.maker]
            if not self._blocks:
                self._make_poolers(StockPooler)

    def __call__(self, function: Function) -> Function:
        with _changing_requests():
            self._withdraw()
            self._make_poolers(StockPooler)
        if not callable(function):
            raise BadType("accelerate() gives no model: it changes the one given, so call that")
        if not inspect.iscoroutinefunction(function):
            return cast(Function, context_decorator(lambda: self, function))

        @functools.wraps(function)
        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        return cast(Function, awaiting)

    def _withdraw(self) -> None:
        if self._request in _requests:
            _requests.remove(self._request)

    def _make_poolers(self, kind: type[nn.Module]) -> None:
        # Changing the class keeps a module's hooks, its state and every reference to it.
        for pooler in self._poolers:
            pooler.__class__ = kind
