"""What an operator's entry may say. An instance of an entry is a case: one problem, with inputs."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

from bench.options import PEERS, TYPES
from bench.storage import Array, Shape, Storage
from poolkit import _native

Run = Callable[[], Sequence[Array]]
#: By configuration.
Runs = Mapping[str, Run]


@dataclass(frozen=True)
class Workload(ABC):
    """A line of a workloads file. Each family of operators adds its own fields."""

    name: str
    x: Shape

    @property
    @abstractmethod
    def output_shape(self) -> Shape:
        """The shape of the forward result."""

    def batched(self, factor: int) -> "Workload":
        """Multiply the batch."""
        return replace(self, x=(self.x[0] * factor, *self.x[1:]))


@dataclass(frozen=True, eq=False)
class Runner:
    """One configuration of a library, with everything that it can prepare already done."""

    configuration: str
    run: Run
    workspace_bytes: int = 0
    #: The part of the runs so far that was the operator's work, if they had to do other work.
    counted_share: Callable[[], float] = lambda: 1.0
    before_turn: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Node:
    """The operator as an inference runtime knows it. Its first input is the case's `x`."""

    name: str
    attributes: Mapping[str, Any]
    other_inputs: Mapping[str, Array] = field(default_factory=dict)
    #: Those worth trying, if the runtime's default may not be the fastest.
    configurations: Sequence[str] = ()
    opset: int = 19


@dataclass(frozen=True)
class Primitive:
    """The operator as oneDNN knows it."""

    #: "max", "average with pads" or "average".
    algorithm: str
    #: A workload of class Windows.
    windows: Any
    #: Out of "y" and "grad_x".
    results: Sequence[str]


W = TypeVar("W", bound=Workload)


class Case(ABC, Generic[W]):
    """An entry needs a title, sections and `ours`. A peer that it says nothing of is not timed."""

    title: ClassVar[str]
    #: Where its workloads are in a file, and the class that reads them.
    sections: ClassVar[Sequence[str]]
    workload_type: ClassVar[type[Workload]]

    #: It takes `grad`, the gradient of the forward result.
    is_gradient = False
    #: Each library sums its windows in its own order.
    is_average = False
    #: The forward result is planar, whatever the layout of the input.
    pools_to_planar = False
    #: PyTorch's call is torchvision's.
    in_torchvision = False
    #: These gain little or nothing from threads, so one timing, with the most, serves every count.
    serial_peers: Sequence[str] = ()
    #: PyTorch's call never waits for a GPU, so a CUDA graph can hold it.
    capturable = True
    #: PyTorch's "direct" call goes through a method `torch_forward`, which Inductor can compile.
    compilable = False
    #: Its peers sum in float32 or do not sum, so their half-precision results can be checked.
    peers_in_half_types = False
    types: ClassVar[Sequence[str]] = TYPES
    #: Otherwise it is timed on the CPU only when it is named.
    by_default = True
    in_chart = False
    #: Large inputs should take no longer than the floor, which the summary then shows.
    memory_bound = False

    def __init__(self, workload: W, storage: Storage) -> None:
        self.w, self.storage = workload, storage
        self.output_layout = "planar" if self.pools_to_planar else storage.layout
        self.x = storage.normal(workload.x)
        if self.is_gradient:
            self.grad = storage.normal(workload.output_shape, self.output_layout, seed=1)
        self.draw()

    @classmethod
    def sweeps(cls, workload: W) -> bool:
        """Say whether a series of such workloads tells something that no other entry's does."""
        return True

    @classmethod
    def in_provider(cls, workload: W) -> bool:
        """Say whether there is an ONNX node, and poolkit's provider takes it."""
        return cls.onnxruntime is not Case.onnxruntime

    def draw(self) -> None:
        """Make the inputs other than `x` and `grad`."""

    def input_bytes(self) -> int:
        """Give the size of the features."""
        return int(self.x.nbytes)

    def bytes_to_read(self) -> int:
        """Give the floor its input. Its output is as large as poolkit's."""
        return int(self.x.nbytes + (self.grad.nbytes if self.is_gradient else 0))

    @abstractmethod
    def ours(self) -> Runner:
        """Plan poolkit's call, for the present SIMD target and number of threads."""

    def pytorch(self, torch: Any) -> Runs:
        """Give PyTorch's calls. Here the case's arrays are tensors."""
        return {}

    def onnxruntime(self) -> Node | None:
        """Describe the ONNX node."""
        return None

    def openvino(self) -> Node | None:
        """Describe the call of a function of OpenVINO's opset 15."""
        return None

    def onednn(self) -> Primitive | None:
        """Describe the pooling primitive."""
        return None

    def tolerance(self, library: str) -> tuple[float, float]:
        """Give a relative and an absolute one. The data are standard normal."""
        if not self.is_gradient:
            return 0, 1e-5 if self.is_average and library in PEERS else 0
        # Each library adds up a gradient in its own order.
        return {"float16": 2**-10, "bfloat16": 2**-7}.get(self.storage.type, 1e-4), 1e-4

    def comparable(self, library: str) -> Any:
        """Index the part of a result that the library defines as poolkit does."""
        return ...

    def plan(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Runner:
        """Do all of a call of poolkit but run it: the counterpart of a session or a primitive."""
        storage, executor = self.storage, _native.default_executor()
        call = inspect.unwrap(function)(*args, **kwargs)
        plan = call.plan(_native.Implementation.tuned)
        results = [operand.array for operand in call.out] or [
            storage.strided(desc.shape, desc.strides, desc.dtype) for desc in plan.results
        ]
        size = plan.workspace_size(executor)
        workspace = storage.strided([size], [1], "uint8")
        inputs = [operand.address if operand else 0 for operand in call.inputs]
        arguments = [*inputs, *map(storage.address, results)], storage.address(workspace), size

        def run(_kept_alive: object = (call, workspace)) -> Sequence[Array]:
            plan.run(*arguments, executor, storage.stream())
            return results

        return Runner(plan.kernel_name, run, size)
