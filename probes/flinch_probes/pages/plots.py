"""Plots, as images inside the page."""

import base64
import io

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

matplotlib.rcParams.update({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "flinch", "font.size": 9})


class Plot:
    """Draw on `axes`, a matplotlib one, and then take `image()`."""

    def __init__(self, title: str, x: str, y: str) -> None:
        self._title, self._figure = title, Figure((5, 3.6), layout="constrained")
        self.axes = self._figure.add_subplot(title=title, xlabel=x, ylabel=y)
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.grid(alpha=0.25)

    def image(self) -> Markup:
        if self.axes.get_legend_handles_labels()[0]:
            self.axes.legend(frameon=False)
        self._figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        data = base64.b64encode(svg.getvalue()).decode()
        return Markup('<img alt="{}" src="data:image/svg+xml;base64,{}">').format(self._title, data)
