"""An operator of torch.ops.poolkit, made from its schema, its planner and its results' shapes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.onnx
from torch import Tensor

from poolkit import _native
from poolkit._call import Planner
from poolkit.torch import _dispatcher, _forms
from poolkit.torch._dispatcher import Derivative, are_plain, as_tuple, needs_derivative, untraced
from poolkit.torch._errors import raising_runtime_errors
from poolkit.torch._job import Job, has_fixed_shape, plan_on_host, remembered
from poolkit.torch._onnx_nodes import exported
from poolkit.torch._vmap import vmap_rule

_library = torch.library.Library("poolkit", "DEF")
_TAGS = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
_HAS_CUDA = _native.has_cuda()
_SCALARS = {"int": int, "float": float, "bool": bool, "Optional[int]": int}


def _is_foreign(tensor: object) -> bool:
    if not isinstance(tensor, Tensor):
        return False
    is_served = tensor.is_cpu or tensor.is_meta or (_HAS_CUDA and tensor.is_cuda)
    return tensor.is_quantized or not is_served


class Operator:
    """torch.ops.poolkit.<name>.

    The schema's tensors are the plan's inputs, in order, except that a list of them goes last. Its
    other arguments are the options. Channels must not depend on each other.

    Args:
        planner: planner(*options) gives a plan method of _native.
        empty: empty(*arguments) gives uninitialised results. Sizes may be symbols.
        derivative: derivative(results, *arguments) gives a Derivative.
        when_training: Replaces the operator when a derivative is needed, for one that would
            have to save more than its results.
        as_onnx: The same computation in terms that PyTorch's ONNX exporters know.
        quantized: Runs on quantized tensors, which are otherwise refused.
        stock: The same in PyTorch's own operators. It takes quantized tensors, and those of a
            device for which this build has no kernels.
        densify: Copies a first argument whose strides would leave it to the scalar loops.
    """

    def __init__(
        self,
        schema: str,
        *,
        planner: Callable[..., Planner],
        empty: Callable[..., Any],
        derivative: Callable[..., Derivative] | None = None,
        when_training: Callable[..., Any] | None = None,
        as_onnx: Callable[..., Any] | None = None,
        quantized: Callable[..., Any] | None = None,
        stock: Callable[..., Any] | None = None,
        densify: bool = False,
    ) -> None:
        name = _library.define(schema, tags=_TAGS)
        self._overload = getattr(torch.ops.poolkit, name).default
        self._planner, self._empty, self._densify = planner, empty, densify
        self._derivative, self._when_training, self._stock = derivative, when_training, stock

        self._names, kinds = zip(*_dispatcher.parameters(self._overload), strict=True)
        self._tensors = [i for i, kind in enumerate(kinds) if "Tensor" in kind]
        self._options = [i for i, kind in enumerate(kinds) if "Tensor" not in kind]
        self._scalars = [(i, _SCALARS[kind]) for i, kind in enumerate(kinds) if kind in _SCALARS]
        self._optional = [i for i, kind in enumerate(kinds) if kind.startswith("Optional")]
        self._gives_list = schema.endswith("[]")

        #: job(*arguments) gives the Job, which runs on the tensors among them.
        self.job = remembered(self._make_job)
        self._kernel = untraced(raising_runtime_errors(self._run))
        _library.impl(name, self._kernel, "CPU")
        if _HAS_CUDA or not stock:
            _library.impl(name, self._kernel, "CUDA")
        if stock:
            _library.impl(name, untraced(stock), "CompositeExplicitAutograd")
        else:
            _library.impl(name, untraced(quantized) if quantized else self._kernel, "QuantizedCPU")
        _library.impl(name, untraced(self._autograd), "Autograd", with_keyset=True)
        fake = raising_runtime_errors(self._fake)
        torch.library.register_fake(self._overload, fake, lib=_library)
        self._as_onnx = as_onnx and exported(as_onnx, self._overload, fake)
        rule = functools.partial(vmap_rule, self, self._names, self._tensors)
        torch.library.register_vmap(self._overload, rule, lib=_library)

    def __call__(self, *given: Any) -> Any:
        arguments = list(given)
        for i, kind in self._scalars:
            if type(given[i]) is not kind and not (given[i] is None and i in self._optional):
                arguments[i] = _forms.scalar(self._names[i], given[i], kind)
        if self._stock and _is_foreign(arguments[0]) and not torch.onnx.is_in_onnx_export():
            return self._stock(*arguments)
        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            if self._as_onnx and torch.onnx.is_in_onnx_export():
                return self._as_onnx(*arguments)
            if torch.jit.is_tracing():
                return _dispatcher.call_in_trace(self._overload, arguments)
        elif not (
            torch.overrides.has_torch_function(arguments)
            or torch.autograd._profiler_enabled()
            or not are_plain([arguments[i] for i in self._tensors])
            or needs_derivative(arguments[0])
        ):
            # The dispatcher's two trips to C++ cost more than all the rest of a small call.
            return self._kernel(*arguments)
        return self._overload(*arguments)

    def _inputs(self, arguments: Sequence[Any]) -> dict[str, Tensor | None]:
        inputs = {self._names[i]: arguments[i] for i in self._tensors}
        if isinstance(arguments[0], list):
            name = self._names[0]
            inputs |= {f"{name}[{i}]": tensor for i, tensor in enumerate(inputs.pop(name))}
        return inputs

    def _planner_for(self, arguments: Sequence[Any]) -> Planner:
        return self._planner(*[arguments[i] for i in self._options])

    def _fake(self, *arguments: Any) -> Any:
        inputs = self._inputs(arguments)
        sizes = [size for option in arguments if isinstance(option, list) for size in option]
        if has_fixed_shape(*inputs.values()) and not any(type(n) is torch.SymInt for n in sizes):
            plan_on_host(self._planner_for(arguments), inputs)
        return self._empty(*arguments)

    def _make_job(self, *arguments: Any) -> Job:
        planner, inputs = self._planner_for(arguments), self._inputs(arguments)
        # The library keeps a layout too, but PyTorch's rule differs for views and axes of length 1.
        results = as_tuple(self._fake(*arguments))
        job = Job(planner, inputs, results)
        if job.is_tuned or not self._densify:
            return job
        inputs[self._names[0]] = arguments[0].new_empty(arguments[0].shape)
        on_copy = Job(planner, inputs, results, densify=True)
        return on_copy if on_copy.is_tuned else job

    def _run(self, *arguments: Any) -> Any:
        job, tensors = self.job(*arguments), [arguments[i] for i in self._tensors]
        if type(tensors[0]) is list:
            tensors += tensors.pop(0)
        results = job.run(*tensors)
        return list(as_tuple(results)) if self._gives_list else results

    def _autograd(self, keys: torch.DispatchKeySet, *arguments: Any) -> Any:
        first = arguments[0]
        # A program that was exported earlier reaches the ONNX exporter through here.
        if type(first) is not Tensor and self._as_onnx and torch.onnx.is_in_onnx_export():
            return self._as_onnx(*arguments)
        if self._stock and _is_foreign(first):  # From a saved program, or a graph of torch.fx.
            return self._stock(*arguments)
        training = needs_derivative(first)
        if training and self._when_training:
            return self._when_training(*arguments)
        results = _dispatcher.call_below_autograd(self._overload, keys, arguments)
        if training and self._derivative:
            return _dispatcher.record(first, results, self._derivative(results, *arguments))
        return results
