"""How each library is driven. No module here knows one operator from another; the entries do."""

from collections.abc import Iterator
from typing import Any, Protocol

from bench.case import Case, Runner


class Peer(Protocol):
    """A module of this package."""

    def version(self) -> str:
        """Name the release in use."""

    def runners(self, case: Case[Any], threads: int) -> Iterator[Runner]:
        """Offer each configuration that might be the fastest; none if the operator is missing."""
