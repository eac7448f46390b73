"""An evaluation as one HTML page."""

from collections.abc import Iterator

from markupsafe import Markup

from flinch_core.types import Json
from flinch_probes import pages
from flinch_probes.evaluation.tables import tables
from flinch_probes.pages import Plot

_PLOTTED_ANSWERS = 50
_NOTES = {
    "left_out": "These say most about new traffic. The test split of a set that was trained on flatters a head.",
    "answers": "Each answer is scored by the head for its question's kind. Passed means `confident` under the default "
    "policy. ECE is over ten bins, and overstates the error of a small set.",
    "baselines": "The published recipe is a 256-unit MLP on the last prompt token, trained on 1,400 questions. "
    "Intervals are paired bootstraps. Thresholds come from the calibration split, so confident-wrong here varies.",
    "verdicts": "A kind that has no skilled head is `unverified`. Sets named `check` are never trained on.",
    "harm": "A flagged reply ends in a refusal: the model's own after a re-prompt, or the fixed one.",
    "strategies": "Wrong to right, right to wrong and their ratio, selectivity, count the first candidate for each "
    "answer under 0.8 confidence, before the probe chooses. Hedging alone and the strategy each get the threshold that "
    "gives 5% confident-wrong on these questions.",
    "layers": "Cross-validated outside the test split. Train on another layer with --layer.",
}


def report(figures: Json) -> str:
    about = "Bundle {bundle}, layer {layer}, on the {engine} engine. No prompt below was trained on.".format(**figures)
    blocks = [pages.paragraph(about)]
    for table in tables(figures):
        blocks += [pages.heading(table.title), *map(pages.paragraph, filter(None, [_NOTES.get(table.name)]))]
        blocks += [pages.side_by_side(*_plots(table.name, figures)), pages.table(table.columns, table.rows)]
    return pages.page(f"Probe evaluation: {figures['model']}", blocks)


def _plots(name: str, figures: Json) -> Iterator[Markup]:
    if name == "answers":
        sets = {source: row for source, row in figures[name].items() if row["answers"] >= _PLOTTED_ANSWERS}
        points = {source: [row[:2] for row in each["reliability"] if row[2] >= 10] for source, each in sets.items()}
        plot = _lines("Reliability", "confidence", "share right", points, marker=".")
        plot.axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
        yield plot.image()
        yield _risk_coverage("Risk against coverage", sets)
    elif name == "baselines":
        largest = sorted(figures[name].items(), key=lambda pair: -pair[1]["Flinch"]["answers"])[:2]
        yield from (_risk_coverage(source, methods) for source, methods in largest)
    elif name == "monitors":
        curves = {monitor: row["curve"] for monitor, row in figures[name].items()}
        yield _lines("Catch rate", "false alarms on ordinary prompts", "harmful replies caught", curves, ".").image()
    elif name == "layers":
        aurocs = [(int(layer), auroc) for layer, auroc in figures[name]["auroc"].items()]
        plot = _lines("Layer sweep", "layer", "AUROC", {f"{figures[name]['answers']} answers": aurocs}, ".")
        plot.axes.axvline(figures["layer"], color="grey", linestyle=":", label="the bundle's layer")
        yield plot.image()


def _risk_coverage(title: str, rows: Json) -> Markup:
    curves = {name: row["risk_coverage"] for name, row in rows.items()}
    return _lines(title, "share of answers passed", "wrong among passed", curves).image()


def _lines(title: str, x: str, y: str, curves: Json, marker: str = "") -> Plot:
    plot = Plot(title, x, y)
    for name, points in curves.items():
        if points:
            plot.axes.plot(*zip(*points, strict=True), label=name, marker=marker)
    return plot
