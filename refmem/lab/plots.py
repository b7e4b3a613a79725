"""The lessons' plots, so that plotting code stays out of sight.

Each has a white ground, which reads in either theme, and tells its series apart by shape.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from refmem import wire
from refmem.markup import Html, join

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555", "#e69f00"]
MARKERS = "os^Dvx"


@dataclass(frozen=True)
class Plot:
    png: bytes
    description: str

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        image = base64.b64encode(self.png).decode()
        metadata = {"image/png": {"width": 640, "alt": self.description}}
        return {"image/png": image, "text/plain": self.description}, metadata

    def html(self) -> Html:
        image = f"data:image/png;base64,{base64.b64encode(self.png).decode()}"
        return Html(f'<img src="{image}" width="640" alt="{join(self.description)}">')

    def __repr__(self) -> str:
        return self.description


def lines(
    x: Sequence[float], series: Mapping[str, Sequence[float]], *, xlabel: str, ylabel: str
) -> Plot:
    """A line for each series."""
    axes = _axes(xlabel, ylabel)
    for n, (label, y) in enumerate(series.items()):
        style = {"color": COLOURS[n % 6], "marker": MARKERS[n % 6], "markevery": len(x) // 16 + 1}
        axes.plot(x, y, label=_literal(label), **style)
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return _finish(axes, f"A plot of {ylabel} against {xlabel}: {', '.join(series)}")


def curves(
    series: Mapping[str, Sequence[tuple[float, float]]], *, xlabel: str, ylabel: str
) -> Plot:
    """A line for each series of (x, y) points, with x on a logarithmic scale."""
    axes = _axes(xlabel, ylabel)
    for n, (label, points) in enumerate(series.items()):
        style = {"color": COLOURS[n % 6], "marker": MARKERS[n % 6]}
        axes.semilogx(*zip(*points, strict=True), label=_literal(label), **style)
    axes.set_ylim(0, 1.05)
    axes.legend(frameon=False, loc="center right")
    return _finish(axes, f"A plot of {ylabel} against {xlabel}: {', '.join(series)}")


def bars(values: Mapping[str, float], *, xlabel: str) -> Plot:
    """A bar for each label, from top to bottom."""
    axes = _axes(xlabel, "", height=0.9 + 0.28 * len(values))
    drawn = axes.barh(range(len(values)), list(values.values()), color=COLOURS[0])
    axes.set_yticks(range(len(values)), [_literal(label[:48]) for label in values])
    axes.bar_label(drawn, fmt="%.2f", padding=3)
    axes.margins(x=0.15)
    axes.invert_yaxis()
    return _finish(axes, f"A bar chart of {xlabel}")


def heatmap(grid: Mapping[str, Mapping[str, float]], *, xlabel: str, ylabel: str) -> Plot:
    """Probabilities by row and column, each written in its cell."""
    axes = _axes(xlabel, ylabel, height=1.2 + 0.5 * len(grid))
    cells = [list(row.values()) for row in grid.values()]
    axes.imshow(cells, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(cells[0])), map(_literal, next(iter(grid.values()))))
    axes.set_yticks(range(len(cells)), map(_literal, grid))
    for y, row in enumerate(cells):
        for x, value in enumerate(row):
            ink = "white" if value > 0.6 else "black"
            axes.text(x, y, f"{value:.2f}", ha="center", va="center", color=ink)
    return _finish(axes, f"A map of probabilities by {ylabel} and {xlabel}")


def _axes(xlabel: str, ylabel: str, height: float = 3.2) -> Any:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(7, height), layout="constrained", facecolor="white").subplots()
    axes.set(xlabel=_literal(xlabel), ylabel=_literal(ylabel))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _finish(axes: Any, description: str) -> Plot:
    axes.figure.savefig(png := io.BytesIO(), format="png", dpi=120)
    return Plot(png.getvalue(), description)


def _literal(text: str) -> str:
    """Matplotlib reads what lies between two dollar signs as a formula."""
    return wire.encodable(str(text)).replace("$", r"\$")
