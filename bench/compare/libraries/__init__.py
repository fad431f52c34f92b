"""One module per library, each with the two members of `Library`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from bench.compare.cases import Case


@dataclass(frozen=True)
class Runner:
    """One configuration of a library, with everything that it can prepare already done."""

    configuration: str
    run: Callable[[], Sequence[Tensor]]
    """Returns the results, with shapes in planar order."""
    workspace_bytes: int = 0
    counted_share: Callable[[], float] = lambda: 1.0
    """The part of the runs so far that was the operator's work, if they had to do other work."""


class Library(Protocol):
    """A contender."""

    def version(self) -> str:
        """Name the release in use."""

    def runners(self, case: Case, threads: int) -> Iterator[Runner]:
        """Offer each configuration that might be the fastest; none if the operator is missing."""
