"""What a run measured, and its JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Time:
    """One library on one row, in the fastest of its configurations."""

    seconds: float
    samples: int
    configuration: str


@dataclass(frozen=True)
class Row:
    """One problem. `times` has "poolkit", "floor" and each peer that was timed."""

    operator: str
    workload: str
    type: str
    layout: str
    threads: int
    input_bytes: int
    workspace_bytes: int
    times: dict[str, Time]

    @property
    def seconds(self) -> float:
        """poolkit's time."""
        return self.times["poolkit"].seconds

    @property
    def over_floor(self) -> float:
        """poolkit's time as a multiple of the floor."""
        return self.seconds / self.times["floor"].seconds

    def fastest(self, peers: tuple[str, ...]) -> str | None:
        """Name the fastest of these peers, if any of them was timed."""
        timed = [peer for peer in peers if peer in self.times]
        return min(timed, key=lambda peer: self.times[peer].seconds, default=None)

    def speed_up(self, peers: tuple[str, ...]) -> float | None:
        """Divide the time of the fastest of these peers by poolkit's."""
        peer = self.fastest(peers)
        return self.times[peer].seconds / self.seconds if peer else None


@dataclass(frozen=True)
class Growth:
    """How many times longer the larger of two problems takes."""

    title: str
    layout: str
    ratio: float
    limit: float


@dataclass
class Results:
    """A whole run."""

    setting: dict[str, str]
    """The machine and each library's version."""
    cache_bytes: int
    rows: list[Row] = field(default_factory=list)
    growth: list[Growth] = field(default_factory=list)
    tiny_call_seconds: dict[str, float] = field(default_factory=dict)

    @property
    def headline_rows(self) -> list[Row]:
        """The rows that targets and the chart are about: float32 on the most threads."""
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
        rows = [Row(**row) for row in file["rows"]]
        return cls(**file | {"rows": rows, "growth": [Growth(**one) for one in file["growth"]]})
