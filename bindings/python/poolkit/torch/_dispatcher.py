"""What poolkit.torch needs from the internals of PyTorch's dispatcher and autograd.

torch.library.register_autograd would be the public way, but it has no forward mode and does not
compose with torch.func, both of which users of max pooling have today.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch._C._dynamo import eval_frame
from torch._functorch.utils import enable_single_level_autograd_function
from torch._prims_common import suggest_memory_format
from torch.autograd.function import _SingleLevelFunction

from poolkit import _tensors
from poolkit._call import Function

_AFTER_AUTOGRAD = torch._C._after_autograd_keyset


def key_set(*keys: str) -> torch.DispatchKeySet:
    sets = (torch.DispatchKeySet(getattr(torch.DispatchKey, key)) for key in keys)
    return functools.reduce(operator.or_, sets)


def _bits(*keys: str) -> int:
    return key_set(*keys).raw_repr()


# The dispatch keys of an ordinary tensor, in inference mode or not, and those that a thread adds.
_PLAIN_TENSORS = {
    _bits(device, f"Autocast{device}", *autograd)
    for device in ("CPU", "CUDA")
    for autograd in ((), ("ADInplaceOrView", f"Autograd{device}"))
}
_PLAIN_THREADS = {_bits("BackendSelect"), _bits("BackendSelect", "ADInplaceOrView")}
#: What is left of them when a call reaches autograd, and the same for a quantized tensor.
PLAIN_AT_AUTOGRAD = {
    _bits("CPU", "AutogradCPU"),
    _bits("CUDA", "AutogradCUDA"),
    _bits("QuantizedCPU", "AutogradCPU"),
}

#: empty_on_cpu(shape, strides, dtype), with tuples. Inductor's allocator skips the dispatcher.
empty_on_cpu: Callable[..., Tensor] = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]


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


def as_tuple(value: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    return (value,) if isinstance(value, Tensor) else tuple(value)


class _Record(_SingleLevelFunction):
    """Enters results that are already computed into the autograd graph."""

    # Compiled autograd asks every Python node for it, but only Function defines it.
    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)

    @staticmethod
    def forward(ctx: Any, call: tuple[Any, Any, Derivative], *inputs: Tensor) -> Any:
        argument, result, derivative = call
        ctx.takes_list, ctx.gives_list = isinstance(argument, list), isinstance(result, list)
        ctx.maps = derivative.apply, derivative.transpose
        ctx.save_for_backward(*derivative.saved)
        ctx.save_for_forward(*derivative.saved)
        return as_tuple(result)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        gradient = list(gradients) if ctx.gives_list else gradients[0]
        return None, *as_tuple(ctx.maps[1](gradient, *ctx.saved_tensors))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        tangent = list(tangents[1:]) if ctx.takes_list else tangents[1]
        return as_tuple(ctx.maps[0](tangent, *ctx.saved_tensors))


def record(argument: Any, results: Any, derivative: Derivative) -> Any:
    result = results[0] if isinstance(results, tuple) else results
    # The dispatcher has already reached one level of torch.func, as for a built-in operator.
    with enable_single_level_autograd_function():
        recorded = _Record.apply((argument, result, derivative), *as_tuple(argument))  # type: ignore[attr-defined]
    if isinstance(results, tuple):
        return recorded[0], *results[1:]
    return list(recorded) if isinstance(results, list) else recorded[0]


def needs_derivative(argument: Tensor | list[Tensor]) -> bool:
    if isinstance(argument, list):
        return any(map(_tensors.needs_derivative, argument))
    return _tensors.needs_derivative(argument)


def is_checkpointing() -> bool:
    """Whether saved tensors will be computed again, and must then be the same ones."""
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
    return hooks is not None and "checkpoint" in (getattr(hooks[0], "__module__", None) or "")


def parameters(overload: Any) -> list[tuple[str, str]]:
    """Each one's name and type, such as "int", "List[float]" or "Optional[Tensor]"."""
    return [(argument.name, str(argument.type)) for argument in overload._schema.arguments]


def call_below_autograd(overload: Any, keys: torch.DispatchKeySet, arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return overload.redispatch(keys & _AFTER_AUTOGRAD, *arguments)


def _number(item: Any) -> Any:
    return item.item() if isinstance(item, Tensor) and item.dim() == 0 else item


def call_in_trace(overload: Any, arguments: Sequence[Any]) -> Any:
    """torch.jit.trace holds sizes in tensors, and records an option made of one as a constant."""
    internals: Any = torch._C
    state = internals._get_tracing_state()
    internals._set_tracing_state(None)  # Or it would warn of each size that is read.
    try:
        # It cannot record a SymInt[] that holds tensors.
        plain = [[*map(_number, one)] if isinstance(one, list) else one for one in arguments]
    finally:
        internals._set_tracing_state(state)
    results = overload(*plain)
    graph, value_of = state.graph(), internals._get_value_trace
    call = value_of(as_tuple(results)[0]).node()

    def connect(node: Any, position: int, option: Any) -> None:
        constant = node.inputsAt(position)
        if isinstance(option, list):
            for i, item in enumerate(option):
                connect(constant.node(), i, item)
        elif isinstance(option, Tensor) and (kind := str(constant.type())) != "Tensor":
            cast = graph.create(f"aten::{kind.title()}", [value_of(option)]).insertBefore(node)
            node.replaceInput(position, cast.output().setType(constant.type()))

    for position, argument in enumerate(arguments):
        connect(call, position, argument)
    return results


def untraced(function: Function) -> Function:
    """Keeps torch.compile out of a kernel that runs while it is watching Python frames."""
    return cast(Function, torch.compiler.disable(function))


def unwatched(kernel: Function) -> Function:
    """As untraced, with no cost per call, for a function that only the dispatcher calls."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(kernel.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return kernel


def is_channels_last(tensor: Tensor, axes: int) -> bool:
    """By PyTorch's own rule, which also settles views and axes of length 1."""
    return tensor.dim() == axes + 2 and suggest_memory_format(tensor) != torch.contiguous_format


def unregister(library: torch.library.Library) -> None:
    library._destroy()
