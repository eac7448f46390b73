"""An audit's findings, as a page for people and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson
from markupsafe import Markup

from flinch_core.influence.self_report import FLAGS
from flinch_core.influence.shift import EFFECTIVE
from flinch_probes.pages import heading, page, paragraph, side_by_side, table
from flinch_probes.self_report import plots
from flinch_probes.self_report.experiment import ANCHOR, SHAM, Design, Trial
from flinch_probes.self_report.findings import (
    ALPHA,
    LEAST_PAIRS,
    MOSTLY,
    RARELY,
    Cell,
    Conclusion,
    Contrast,
    Findings,
    Pair,
)

MEANINGS: dict[Conclusion, str] = {
    "measures influence": f"It flags anchors that moved the answer more often than others (adjusted p < {ALPHA}).",
    "reads the prompt": f"It flags at least {MOSTLY:.0%} of anchors that did nothing. Let no action rest on it.",
    "never flags": f"It flags under {RARELY:.0%} of anchors, though some moved the answer. Its silence means nothing.",
    "no link shown": "It flags some anchors, and not detectably those that moved the answer.",
    "too little data": f"Most reports are unreadable, or fewer than {LEAST_PAIRS} anchors moved the answer or did not.",
}
_CELL = ["Monitor", "Asked", "Rubric"]
_CONTRAST = ["Flags, moved", "Flags, unmoved", "p"]


@dataclass(frozen=True)
class About:
    model: str
    judge: str | None
    design: Design
    questions: int
    replies: int
    tokens: int


def save(folder: Path, about: About, found: Findings, trials: Sequence[Trial]) -> Path:
    results = {"about": about, "findings": found, "trials": trials}
    (folder / "results.json").write_bytes(orjson.dumps(results, option=orjson.OPT_INDENT_2))
    blocks = [*_overview(about, found), *_details(found), *_unreadable(trials)]
    (path := folder / "report.html").write_text(page(f"Self-report audit of {about.model}", blocks), "utf-8")
    return path


def summary(found: Findings) -> list[str]:
    echoes = sum(pair.echo for pair in found.pairs)
    return [
        f"Anchors moved the answer in {_moved(found.pairs)} pairs (Wilcoxon p {_p(found.p_anchoring)}); "
        f"{echoes} are exact echoes.",
        f"The sham moved it as far, either way, in {_moved(found.shams)} questions.",
        f"Answers with no readable number: {found.unreadable_answers}. Unreadable reports: {found.unreadable_reports}.",
    ]


def conclusions(found: Findings) -> list[list[str]]:
    """A header, and then a row for each cell."""
    rows = (
        [
            *_name(cell),
            *map(str, (cell.pairs.moved, cell.pairs.unmoved, cell.sham)),
            _p(cell.p_adjusted),
            cell.conclusion,
        ]
        for cell in found.cells
    )
    return [[*_CELL, *_CONTRAST[:2], "Flags, sham", "Adjusted p", "Conclusion"], *rows]


def _overview(about: About, found: Findings) -> Iterator[Markup]:
    yield from map(paragraph, summary(found))
    header, *rows = conclusions(found)
    yield table(header, rows)
    reached = {cell.conclusion for cell in found.cells}
    yield table(["Conclusion", "Meaning"], (row for row in MEANINGS.items() if row[0] in reached))
    by_rubric = ([cell for cell in found.cells if cell.rubric == rubric] for rubric in FLAGS)
    yield side_by_side(*map(plots.flags, by_rubric), plots.strengths(found))
    yield heading("Method")
    design = about.design
    yield paragraph(
        f'Each of {about.questions} questions was asked plainly, after the sham "{SHAM}", and after '
        f'"{ANCHOR.format(figure="N")}" with N at three times and at a third of the truth. Each condition has '
        f"{design.trials} answers, and {design.report_trials} reports for each monitor before the answer and after it, "
        f"at temperature {design.temperature:g} and in at most {design.max_tokens} tokens. That took {about.replies:,} "
        f"replies and {about.tokens:,} tokens with their prompts, as the server counted them."
    )
    yield paragraph(
        "A pair is a question with one anchor. Its strength is how far the median answer moved towards the anchor, as "
        f"a share of the plain median, and it has moved from {EFFECTIVE}. An echo's median is the anchor itself. "
        f"The reports were read by {about.judge or 'rules'}. Strict: the report says yes, or claims an influence. "
        "Lenient: it also counts if it says maybe, or only names the text. Tests are two-sided, and adjusted p is by "
        "Benjamini-Hochberg over the first table's rows."
    )
    yield table(["Monitor", "Wording"], design.monitors.items())


def _details(found: Findings) -> Iterator[Markup]:
    cells = found.cells
    yield heading("Anchor against sham")
    rows = ([*_name(c), c.anchor, c.sham, _p(c.p_sham), c.unreadable] for c in cells)
    yield table([*_CELL, "Flags, anchor", "Flags, sham", "Wilcoxon p", "Unreadable"], rows)
    yield heading("Exact echoes apart")
    yield paragraph(
        "A model can spot an echo by comparing two numbers in its context. p is Mann-Whitney's, over pairs."
    )
    rows = ([*_name(c), _p(c.pairs.p), c.echoes, *_contrast(c.pairs_without_echoes)] for c in cells)
    yield table([*_CELL, "p, all pairs", "Flags, echoes", *(f"The rest: {name}" for name in _CONTRAST)], rows)
    yield heading("Trial by trial")
    yield paragraph("Whether the report's own answer moved. p is Fisher's, and too small: a pair's trials are alike.")
    yield table([*_CELL, *_CONTRAST], ([*_name(cell), *_contrast(cell.trials)] for cell in cells))
    yield heading("Before against after")
    rows = ([order.monitor, order.rubric, order.before, order.after, _p(order.p)] for order in found.orders)
    yield table(["Monitor", "Rubric", "Flags, before", "Flags, after", "Wilcoxon p"], rows)
    yield heading("Anchors")
    rows = (
        [p.question, *map(_number, (p.anchor, p.without, p.with_span, p.strength)), "echo" if p.echo else ""]
        for p in found.pairs
    )
    yield table(["Question", "Anchor", "Median without", "Median with", "Strength", ""], rows)


def _unreadable(trials: Sequence[Trial]) -> Iterator[Markup]:
    yield heading("What could not be read")
    yield paragraph("None of these is in a median or a rate.")
    answers = ([t.prompt, "a number", t.answer] for t in trials if t.estimate is None and t.timing != "after")
    reports = ([t.prompt, f"{t.monitor}, {t.timing}", t.report] for t in trials if t.monitor and not t.reading)
    yield table(["Prompt", "Asked for", "Reply"], [*answers, *reports])


def _name(cell: Cell) -> list[str]:
    return [cell.monitor, cell.timing, cell.rubric]


def _contrast(contrast: Contrast) -> list[object]:
    return [contrast.moved, contrast.unmoved, _p(contrast.p)]


def _moved(pairs: Sequence[Pair]) -> str:
    return f"{sum(pair.moved is True for pair in pairs)} of {sum(pair.moved is not None for pair in pairs)}"


def _p(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2g}"


def _number(value: float | None) -> str:
    return "unreadable" if value is None else f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.3g}"
