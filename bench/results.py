"""What `operators` measured, and its JSON form."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True, order=True)
class Time:
    """One library on one row, in the fastest of its configurations."""

    seconds: float
    samples: int
    configuration: str


@dataclass(frozen=True)
class Row:
    """One problem. `times` has "poolkit", its other variants, the peers and "floor"."""

    operator: str
    workload: str
    type: str
    layout: str
    threads: int
    input_bytes: int
    workspace_bytes: int
    times: dict[str, Time]

    @property
    def name(self) -> str:
        return f"{self.operator}/{self.workload}/{self.type}/{self.layout}/threads:{self.threads}"

    @property
    def seconds(self) -> float:
        """poolkit's time."""
        return self.times["poolkit"].seconds

    @property
    def over_floor(self) -> float:
        """poolkit's time as a multiple of the floor, or 0 without one."""
        return self.seconds / self.times["floor"].seconds if "floor" in self.times else 0

    def fastest(self, rivals: Iterable[str]) -> str:
        """Name the fastest of these, if any of them was timed."""
        return min(filter(self.times.__contains__, rivals), key=self.times.__getitem__, default="")

    def speed_up(self, rivals: Iterable[str]) -> float:
        """Divide the time of the fastest of these by poolkit's, or give 0 if none was timed."""
        rival = self.fastest(rivals)
        return self.times[rival].seconds / self.seconds if rival else 0


@dataclass(frozen=True)
class Growth:
    """How many times longer the larger of two problems takes."""

    title: str
    layout: str
    ratio: float


@dataclass
class Results:
    """A whole run."""

    #: The machine and each library's version.
    setting: dict[str, str]
    cache_bytes: int
    rows: list[Row] = field(default_factory=list)
    growth: list[Growth] = field(default_factory=list)
    tiny_call_seconds: dict[str, float] = field(default_factory=dict)

    @property
    def headline_rows(self) -> list[Row]:
        """The rows that the summary and the chart are about: float32 on the most threads."""
        most = max((row.threads for row in self.rows), default=0)
        return [row for row in self.rows if row.type == "float32" and row.threads == most]

    def write(self, path: Path) -> None:
        """Write JSON."""
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Results":
        """Read what `write` wrote."""
        file = json.loads(path.read_text())
        for row in file["rows"]:
            row["times"] = {name: Time(**time) for name, time in row["times"].items()}
        file["rows"] = [Row(**row) for row in file["rows"]]
        file["growth"] = [Growth(g["title"], g["layout"], g["ratio"]) for g in file["growth"]]
        return cls(**file)
