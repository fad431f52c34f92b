"""The path of every array function: borrow the arguments, plan, allocate, run.

An operator is written as a function that returns a Call. `operator` makes the public function of
it, `on_reference` the one in poolkit.reference, and `explain` stops after planning.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, cast, get_args

from poolkit import _native
from poolkit._arrays import Operand, borrow, library_of
from poolkit._native import Implementation, Plan, TensorDesc

#: A NumPy array, a PyTorch tensor or another DLPack producer. Results are of the same kind.
Array = TypeVar("Array")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Arguments = ParamSpec("Arguments")

Descs: TypeAlias = Sequence[TensorDesc | None]
Planner: TypeAlias = Callable[[Descs, Descs, Implementation], Plan]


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


def gradient_call(
    planner: Planner, inputs: Sequence[Operand | None], gradient: TensorDesc, out: Any
) -> Call[Any]:
    given = [] if out is None else [borrow_gradient("out", out, gradient)]
    return Call(planner, inputs, given, [gradient])


def _publish(prepare: Callable[..., Call[Any]], implementation: Implementation, module: str) -> Any:
    @functools.wraps(prepare)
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
