"""Results as a Markdown table."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median


@dataclass
class Row:
    """With a peer, the target bounds the ratio of the medians; without one, retap's own median."""

    work: str
    unit: str
    ours: Sequence[float]
    peer: str = ""
    theirs: Sequence[float] = ()
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> list[str]:
        judged = median(self.ours) / median(self.theirs) if self.theirs else median(self.ours)
        target = ""
        unit = "" if self.theirs else f" {self.unit}"
        if self.at_least is not None:
            target = f"at least {self.at_least:g}{unit}: {'met' if judged >= self.at_least else '**missed**'}"
        if self.at_most is not None:
            target = f"at most {self.at_most:g}{unit}: {'met' if judged <= self.at_most else '**missed**'}"
        ratio = f"{judged:.2f}" if self.theirs else ""
        return [self.work, self.figure(self.ours), self.peer, self.figure(self.theirs), ratio, target]

    def figure(self, samples: Sequence[float]) -> str:
        if not samples:
            return ""
        digits = 0 if median(samples) >= 100 else 1 if median(samples) >= 10 else 2
        middle, low, high = (f"{value:,.{digits}f}" for value in (median(samples), min(samples), max(samples)))
        return f"{middle} {self.unit}" + (f" ({low} to {high})" if low != high else "")


def render(rows: Sequence[Row]) -> str:
    heading = ["Work", "retap", "Beside", "Its figure", "Ratio", "Target"]
    lines = [heading, ["---"] * len(heading), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
