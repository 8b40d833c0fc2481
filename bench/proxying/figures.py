"""Repeated measurements, and tables of them."""
import statistics
from dataclasses import dataclass, field
from typing import Callable, Mapping, Sequence


@dataclass(frozen=True)
class Effort:
    repeats: int
    seconds: int


@dataclass
class Figure:
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def show(self, unit: str, digits: int = 0) -> str:
        spread = (max(self.samples) - min(self.samples)) / 2 / self.median
        return f"{self.median:,.{digits}f} {unit} ±{spread:.0%}"


@dataclass
class Result:
    rows: list[list[str]] = field(default_factory=list)
    detail: str = ""


def interleave(repeats: int, measures: Mapping[str, Callable[[], float]]) -> dict[str, Figure]:
    """Each round starts one further on, so that none always runs first."""
    figures = {name: Figure() for name in measures}
    names = list(measures)
    for round_ in range(repeats):
        for offset in range(len(names)):
            name = names[(round_ + offset) % len(names)]
            figures[name].samples.append(measures[name]())
    return figures


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
