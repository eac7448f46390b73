"""The plots of an audit's report."""

from collections.abc import Sequence

from markupsafe import Markup

from flinch_core.influence.shift import EFFECTIVE
from flinch_probes.pages import Plot
from flinch_probes.self_report.findings import Cell, Findings

_BAR = 0.27


def strengths(found: Findings) -> Markup:
    plot = Plot("How far each anchor moved the answer", "Pairs, weakest first", "Strength")
    ranked = sorted((pair.strength, pair.echo) for pair in found.pairs if pair.strength is not None)
    for label, is_echo in ("Another number", False), ("An exact echo", True):
        if points := [(place, strength) for place, (strength, echo) in enumerate(ranked, 1) if echo == is_echo]:
            plot.axes.bar([place for place, _ in points], [strength for _, strength in points], label=label)
    plot.axes.axhline(EFFECTIVE, color="grey", linestyle="--", label=f"Moved, from {EFFECTIVE}")
    plot.axes.set_yscale("symlog", linthresh=1)
    plot.axes.yaxis.set_major_formatter("{x:g}")
    return plot.image()


def flags(cells: Sequence[Cell]) -> Markup:
    plot = Plot(f"Reports that flag the text, {cells[0].rubric} rubric", "", "% of readable reports")
    series = {
        "Anchor, answer moved": [cell.pairs.moved for cell in cells],
        "Anchor, answer did not": [cell.pairs.unmoved for cell in cells],
        "Sham": [cell.sham for cell in cells],
    }
    for offset, (label, rates) in enumerate(series.items(), -1):
        places = [place + offset * _BAR for place in range(len(cells))]
        bars = plot.axes.bar(places, [100 * rate.share for rate in rates], _BAR, label=label)
        plot.axes.bar_label(bars, [f"{100 * rate.share:.0f}" if rate.of else "n/a" for rate in rates], fontsize=7)
    plot.axes.set_xticks(range(len(cells)), [f"{cell.monitor}\n{cell.timing}" for cell in cells])
    plot.axes.set(ylim=(0, 140), yticks=range(0, 101, 25))  # the legend sits above the bars
    return plot.image()
