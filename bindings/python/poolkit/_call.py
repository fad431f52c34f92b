"""The path of every array function: borrow the arguments, plan, allocate, run.

An operator is written as a function that returns a Call. `operator` makes the public function of
it, `on_reference` the one in poolkit.reference, and `explain` stops after planning.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar, cast, get_args

from poolkit import _native
from poolkit._arguments import each, integer
from poolkit._arrays import borrow, library_of
from poolkit._native import Implementation, Plan, TensorDesc
from poolkit._operand import Operand

#: A NumPy array, a PyTorch tensor or another DLPack producer. Results are of the same kind.
Array = TypeVar("Array")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")

Descs: TypeAlias = Sequence[TensorDesc | None]
Planner: TypeAlias = Callable[[Descs, Descs, Implementation], Plan]

_UNTRACEABLE = "poolkit's plain functions cannot be traced, but those of poolkit.torch can"


def _one_or_tuple(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@dataclass
class Call(Generic[Result]):
    planner: Planner
    #: In the planner's order, with None for an absent one.
    inputs: Sequence[Operand | None]
    #: The caller's arrays for the first results; the rest are allocated.
    out: Sequence[Operand] = ()
    #: The results, where the inputs do not determine them and `out` is not given.
    results: Sequence[TensorDesc] = ()
    #: The input whose library and device the results take.
    like: int = 0
    pack: Callable[[list[Any]], Any] = _one_or_tuple

    def plan(self, implementation: Implementation) -> Plan:
        inputs = [operand.desc if operand else None for operand in self.inputs]
        results = [operand.desc for operand in self.out] or self.results
        return self.planner(inputs, results, implementation)

    def run(self, implementation: Implementation) -> Result:
        plan = self.plan(implementation)
        like = cast(Operand, self.inputs[self.like]).array
        library = library_of(like)
        fresh = [library.allocate(desc, like) for desc in plan.results[len(self.out) :]]
        library.run(plan, [*self.inputs, *self.out, *fresh], _native.default_executor(), like)
        arrays = [*map(Operand.written, self.out), *map(library.deliver, fresh)]
        return cast(Result, self.pack(arrays))


def borrow_out(out: Any, *, with_indices: bool = False) -> list[Operand]:
    """`out` is None, an array for the values, or a pair of arrays for values and indices."""
    if out is None:
        return []
    if not (with_indices and isinstance(out, tuple)):
        return [borrow("out", out, writable=True)]
    if len(out) != 2:
        raise ValueError(f"out has {len(out)} arrays, but must be one, or (values, indices)")
    return [borrow(f"out[{i}]", array, writable=True) for i, array in enumerate(out)]


def borrow_gradient(name: str, out: Any, expected: TensorDesc) -> Operand:
    """The plan of a gradient takes its shape from `out`, so only here can the two disagree."""
    operand = borrow(name, out, writable=True)
    if operand.desc.shape != expected.shape:
        raise ValueError(
            f"{name} has shape {operand.desc.shape}, but must have the input's, {expected.shape}"
        )
    return operand


def bins_of(grad_output: Operand, axes: int = 2) -> list[int]:
    """The output_size of the ROI call that gave `grad_output` its shape."""
    shape = grad_output.desc.shape
    if len(shape) != axes + 2:
        bins = ", ".join(["depth", "height", "width"][-axes:])
        raise ValueError(f"grad_output has shape {shape}, but must be [K, C, {bins}]")
    return shape[2:]


def planar_gradient(name: str, shape: Any, grad_output: Operand) -> TensorDesc:
    return grad_output.desc.planar_like(name, each(name, shape, integer))


def gradient_call(
    planner: Planner, inputs: Sequence[Operand | None], gradient: TensorDesc, out: Any
) -> Call[Any]:
    given = [] if out is None else [borrow_gradient("out", out, gradient)]
    return Call(planner, inputs, given, [gradient])


def pooling_gradient_call(
    planner: Planner, inputs: Sequence[Operand], input_shape: Any, axes: int, out: Any
) -> Call[Any]:
    """The gradient of an operator that keeps its input's layout. grad_output is the first input."""
    shape = each("input_shape", input_shape, integer)
    gradient = inputs[0].desc.dense_like("input_shape", shape, len(shape) - axes - 1)
    return gradient_call(planner, inputs, gradient, out)


def _untraced(function: Function) -> Function:
    """torch.compile frees a tensor after its last use, even if its address is still needed."""
    hidden: list[Callable[..., Any]] = []

    def call(*args: Any, **kwargs: Any) -> Any:
        dynamo = sys.modules.get("torch._dynamo")
        # Another thread may be midway through importing it.
        if not hidden and dynamo and hasattr(dynamo, "disable"):
            hidden.append(dynamo.disable(function, reason=_UNTRACEABLE))
            # Every function shares this code, which would be compiled again for each.
            dynamo.eval_frame.skip_code(call.__code__)
        return (hidden[0] if hidden else function)(*args, **kwargs)

    return cast(Function, functools.wraps(function)(call))


def _publish(prepare: Callable[..., Call[Any]], implementation: Implementation, module: str) -> Any:
    @functools.wraps(prepare)
    @_untraced
    def run(*args: Any, **kwargs: Any) -> Any:
        return prepare(*args, **kwargs).run(implementation)

    signature = inspect.signature(prepare)
    (result,) = get_args(signature.return_annotation)
    run.__module__ = module
    run.__annotations__ = {**prepare.__annotations__, "return": result}
    vars(run).update(
        __signature__=signature.replace(return_annotation=result), _implementation=implementation
    )
    return run


def operator(prepare: Callable[Arguments, Call[Result]]) -> Callable[Arguments, Result]:
    # A function from a private module is found, and pickled, under the package's name.
    module = prepare.__module__.partition("._")[0]
    return cast(Callable[Arguments, Result], _publish(prepare, Implementation.tuned, module))


def operator_for_axes(
    axes: int, prepare: Callable[Concatenate[int, Arguments], Call[Result]]
) -> Callable[Arguments, Result]:
    """One of a family: `_name_nd(axes, ...)` gives name2d(...), and fills in its docstring."""

    def bound(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Call[Result]:
        return prepare(axes, *args, **kwargs)

    signature = inspect.signature(prepare)
    _, *parameters = signature.parameters.values()
    vars(bound)["__signature__"] = signature.replace(parameters=parameters)
    bound.__annotations__ = {p.name: p.annotation for p in parameters}
    bound.__module__ = prepare.__module__
    bound.__name__ = bound.__qualname__ = prepare.__name__[1:].replace("_nd", f"{axes}d")
    spatial = ["L", "H, W", "D, H, W"][axes - 1]
    bound.__doc__ = (prepare.__doc__ or "").format(axes=axes, spatial=spatial)
    return operator(bound)


def on_reference(function: Function) -> Function:
    prepare = vars(function)["__wrapped__"]
    return cast(Function, _publish(prepare, Implementation.reference, "poolkit.reference"))


@dataclass(frozen=True)
class Explanation:
    """What a call would do."""

    #: Such as "avx2/channel_lanes", or "reference".
    kernel_name: str
    #: Bytes of scratch memory, with the present number of threads.
    workspace_size: int
    #: The shape of the result; of the first, where there are several.
    output_shape: tuple[int, ...]


@_untraced
def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Plans `function(*args, **kwargs)` without running it or allocating its result.

    `function` is an operator of poolkit, poolkit.reference or poolkit.cann. Bad shapes, types and
    options raise as they would in the call; the values of boxes and indices are not looked at.

        >>> poolkit.explain(poolkit.max_pool2d, x, 3, stride=2).kernel_name
    """
    implementation = getattr(function, "_implementation", None)
    if not isinstance(implementation, Implementation):
        raise TypeError(
            f"function is {function!r}, but must be an operator of poolkit, poolkit.reference "
            "or poolkit.cann"
        )
    plan = vars(function)["__wrapped__"](*args, **kwargs).plan(implementation)
    workspace_size = plan.workspace_size(_native.default_executor())
    return Explanation(plan.kernel_name, workspace_size, tuple(plan.results[0].shape))
