"""Line charts, as SVG pictures."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from convpipe.components.figures.blocks import Picture, data_address

WIDTH = 340
# Text stays text: the browser draws it, in any script, and a "$" in a class name is not maths.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def lines(series: Mapping[str, tuple[Any, Any]], x: str, y: str, caption: str = "", unit: bool = False) -> Picture:
    """One line for each name's (x values, y values). With `unit` both axes run from 0 to 1."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(4, 3))
        figure.subplots_adjust(0.17, 0.16, 0.97, 0.96)
        axes = figure.add_subplot(xlabel=x, ylabel=y)
        drawn = [axes.plot(xs, ys, marker="." if len(xs) < 30 else "")[0] for xs, ys in series.values()]
        if unit:
            axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
        if len(series) > 1:
            axes.legend(drawn, list(series), frameon=False)
        axes.grid(alpha=0.25)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Picture(data_address("image/svg+xml", buffer.getvalue()), caption)
