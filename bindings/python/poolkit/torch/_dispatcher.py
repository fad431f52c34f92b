"""Registers an operator with PyTorch's dispatcher. All use of PyTorch's internals is here.

torch.library.register_autograd would be the public way, but it has no forward mode and does not
compose with torch.func, both of which users of max pooling have today.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.onnx
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch._prims_common import suggest_memory_format
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

_library = torch.library.Library("poolkit", "DEF")
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
_AFTER_AUTOGRAD = torch._C._after_autograd_keyset


def _plain_states() -> tuple[set[int], set[int]]:
    """The dispatch keys of an ordinary tensor, and those that an ordinary thread adds."""
    key = torch.DispatchKey

    def bits(*keys: torch.DispatchKey) -> int:
        return functools.reduce(operator.or_, map(torch.DispatchKeySet, keys)).raw_repr()

    tensors = set()
    for device in ("CPU", "CUDA"):
        in_inference = getattr(key, device), getattr(key, f"Autocast{device}")
        with_autograd = key.ADInplaceOrView, getattr(key, f"Autograd{device}")
        tensors |= {bits(*in_inference), bits(*in_inference, *with_autograd)}
    return tensors, {bits(key.BackendSelect), bits(key.BackendSelect, key.ADInplaceOrView)}


_PLAIN_TENSORS, _PLAIN_THREADS = _plain_states()


def are_plain(tensors: Sequence[Any]) -> bool:
    """Whether nothing stands between them and a kernel: no subclass, mode, transform or tracer."""
    if torch._C._dispatch_tls_local_include_set().raw_repr() not in _PLAIN_THREADS:
        return False
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            return False
        if torch._C._dispatch_keys(tensor).raw_repr() not in _PLAIN_TENSORS:
            return False
    return True


class Derivative(NamedTuple):
    """The derivative of an operator's first result with respect to its first argument.

    Every operator here is linear in that argument once its boxes and its maxima's positions are
    fixed, so a linear map and its transpose give the derivatives of every order. Either end of
    the map may be a list of tensors.
    """

    #: apply(tangent, *saved)
    apply: Callable[..., Any]
    #: transpose(gradient, *saved)
    transpose: Callable[..., Any]
    saved: Sequence[Tensor | None]

    def transposed(self) -> "Derivative":
        return Derivative(self.transpose, self.apply, self.saved)


def _as_tuple(value: Tensor | list[Tensor]) -> tuple[Tensor, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


class _Record(_SingleLevelFunction):
    """Enters results that are already computed into the autograd graph."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Any, Any, Derivative], *inputs: Tensor) -> Any:
        argument, result, derivative = call
        ctx.takes_list, ctx.gives_list = isinstance(argument, list), isinstance(result, list)
        ctx.maps = derivative.apply, derivative.transpose
        ctx.save_for_backward(*derivative.saved)
        ctx.save_for_forward(*derivative.saved)
        return _as_tuple(result)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        gradient = list(gradients) if ctx.gives_list else gradients[0]
        return None, *_as_tuple(ctx.maps[1](gradient, *ctx.saved_tensors))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        tangent = list(tangents[1:]) if ctx.takes_list else tangents[1]
        return _as_tuple(ctx.maps[0](tangent, *ctx.saved_tensors))


def _record(argument: Any, results: Any, derivative: Derivative) -> Any:
    result = results[0] if isinstance(results, tuple) else results
    # The dispatcher has already reached one level of torch.func, as for a built-in operator.
    with enable_single_level_autograd_function():
        recorded = _Record.apply((argument, result, derivative), *_as_tuple(argument))  # type: ignore[attr-defined]
    if isinstance(results, tuple):
        return recorded[0], *results[1:]
    return list(recorded) if isinstance(results, list) else recorded[0]


def needs_derivative(argument: Tensor | list[Tensor]) -> bool:
    if isinstance(argument, list):
        return any(map(needs_derivative, argument))
    if argument.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(argument).tangent is not None


class Operator:
    """torch.ops.poolkit.<name>, from its schema and what each part of PyTorch asks of it.

    Args:
        kernel: Runs on CPU and CUDA tensors.
        fake: Gives results of the right shape and strides, for meta tensors and tracing.
        derivative: derivative(results, *arguments) gives a Derivative.
        when_training: Replaces the operator when a derivative is needed, for one that would
            have to save more than its results.
        as_onnx: The same computation in terms that PyTorch's ONNX exporters know.
        vmap: A rule for torch.library.register_vmap.
    """

    def __init__(
        self,
        schema: str,
        *,
        kernel: Callable[..., Any],
        fake: Callable[..., Any],
        derivative: Callable[..., Derivative] | None = None,
        when_training: Callable[..., Any] | None = None,
        as_onnx: Callable[..., Any] | None = None,
        vmap: Callable[..., Any] | None = None,
    ) -> None:
        name = _library.define(schema, tags=_TAGS)
        self._overload = getattr(torch.ops.poolkit, name).default
        self._derivative, self._when_training, self._as_onnx = derivative, when_training, as_onnx
        self._kernel = kernel
        for device in ("CPU", "CUDA"):
            _library.impl(name, untraced(kernel), device)
        _library.impl(name, untraced(self._autograd), "Autograd", with_keyset=True)
        torch.library.register_fake(self._overload, fake, lib=_library)
        if vmap is not None:
            torch.library.register_vmap(self._overload, vmap, lib=_library)

    def __call__(self, *arguments: Any) -> Any:
        tracing = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if tracing and self._as_onnx and torch.onnx.is_in_onnx_export():
            return self._as_onnx(*arguments)
        return self._overload(*arguments)

    def call_on(self, tensors: Sequence[Any], *arguments: Any) -> Any:
        """The same, but plain inference on `tensors` skips the dispatcher.

        Its two trips between C++ and Python cost more than all the rest of a small call.
        """
        if (
            torch.compiler.is_compiling()
            or torch.overrides.has_torch_function(tensors)
            or torch.autograd._profiler_enabled()
            or not are_plain(tensors)
            or needs_derivative(arguments[0])
        ):
            return self(*arguments)
        return self._kernel(*arguments)

    def _autograd(self, keys: torch.DispatchKeySet, *arguments: Any) -> Any:
        first = arguments[0]
        # A program that was exported earlier reaches the ONNX exporter through here.
        if type(first) is not Tensor and self._as_onnx and torch.onnx.is_in_onnx_export():
            return self._as_onnx(*arguments)
        training = needs_derivative(first)
        if training and self._when_training:
            return self._when_training(*arguments)
        with torch._C._AutoDispatchBelowAutograd():
            results = self._overload.redispatch(keys & _AFTER_AUTOGRAD, *arguments)
        if training and self._derivative:
            return _record(first, results, self._derivative(results, *arguments))
        return results


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps torch.compile out of a kernel that runs while it is watching Python frames."""
    guarded: Callable[..., Any] = torch.compiler.disable(kernel)
    return guarded


def is_channels_last(tensor: Tensor) -> bool:
    """By PyTorch's own rule, which also settles views and axes of length 1."""
    return suggest_memory_format(tensor) != torch.contiguous_format


def unregister(library: torch.library.Library) -> None:
    library._destroy()
