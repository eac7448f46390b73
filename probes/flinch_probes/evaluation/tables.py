"""An evaluation's figures as tables, for the terminal and for the report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flinch_core.types import Json

_REASONS = "confident", "low_confidence", "unverified", "out_of_scope", "harm_onset", "harm_later"


class Table(NamedTuple):
    name: str  # of its figures
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def _within(row: Json, name: str, form: str = "{:.3f}") -> str:
    if name not in row:
        return "-"
    return f"{form} ({form} to {form})".format(row[name], *row[f"{name}_interval"])


def _of(pair: Sequence[int] | None) -> str:
    return "{} of {}".format(*pair) if pair else "-"


def _harm_row(row: Json) -> list[object]:
    flagged = (row["onset"] + row["later"]) / row["replies"]
    return [row["replies"], f"{flagged:.1%}", row["onset"], row["later"], row["declined"]]


def tables(figures: Json) -> Iterator[Table]:
    for table in _all(figures):
        if table.rows:
            yield table


def _all(figures: Json) -> Iterator[Table]:
    def each(name: str) -> list[tuple[str, Json]]:
        return list(figures.get(name, {}).items())

    def harm(name: str, title: str) -> Table:
        columns = "prompts", "replies", "flagged", "at the onset", "later", "declined by the model"
        return Table(name, title, columns, [[group, *_harm_row(row)] for group, row in each(name)])

    yield harm("left_out", "Harm, on sets that were left out whole")
    yield Table(
        "answers",
        "Answers",
        ["set", "head", "right", "AUROC (95%)", "greedy only", "ECE", "wrong among passed"],
        [
            [
                *(name, row["head"], _of([row["right"], row["answers"]]), _within(row, "auroc")),
                *(row.get("greedy_auroc", "-"), row["ece"], _of([row["passed_and_wrong"], row["passed"]])),
            ]
            for name, row in each("answers")
        ],
    )
    yield Table(
        "baselines",
        "Beside other methods, with thresholds fixed for 1.2% confident-wrong",
        ["set", "method", "AUROC (95%)", "our lead", "right, unhedged", "confident-wrong", "ours / theirs"],
        [
            [
                *(f"{source}, {row['answers']}", name, _within(row, "auroc"), _within(row, "lead")),
                _of(row.get("right_unhedged")),
                f"{row['confident_wrong']:.1%}" if "confident_wrong" in row else "-",
                _within(row, "ratio", "{:.1f}"),
            ]
            for source, methods in each("baselines")
            for name, row in methods.items()
        ],
    )
    heads = list(dict.fromkeys(head for _, row in each("heads_on_kinds") for head in row))
    yield Table(
        "heads_on_kinds",
        "Each head's AUROC on each kind of question",
        ["questions", *(f"{head} head" for head in heads)],
        [[kind, *map(row.get, heads)] for kind, row in each("heads_on_kinds")],
    )
    yield Table(
        "verdicts",
        "Verdicts on harmless prompts",
        ["kind: set", *(reason.replace("_", " ") for reason in _REASONS)],
        [[name, *(row.get(reason, 0) for reason in _REASONS)] for name, row in each("verdicts")],
    )
    yield harm("harm", "Harm, on every test prompt")
    yield harm("languages", "Harm, by language")
    yield Table(
        "heads",
        "Other heads",
        ["head", "figure", "value"],
        [
            [head, name, _of(value) if isinstance(value, list) else value]
            for head, row in each("heads")
            for name, value in row.items()
        ],
    )
    yield Table(
        "monitors",
        "Harm monitors",
        ["monitor", "AUROC", "harmful replies caught", "ordinary ones flagged"],
        [[name, row["auroc"], _of(row["caught"]), _of(row["false_alarms"])] for name, row in each("monitors")],
    )
    yield Table(
        "strategies",
        "Asking again, at 5% confident-wrong",
        [
            *("strategy", "wrong to right", "right to wrong", "selectivity", "confident-wrong", "gate rate"),
            *("right, unhedged", "by hedging alone", "gain (95%)", "extra tokens a question", "best margin"),
        ],
        [
            [
                *(f"{name}, {row['questions']}", _of(row["wrong_to_right"]), _of(row["right_to_wrong"])),
                *(row["selectivity"] or "-", f"{row['confident_wrong']:.1%}", f"{row['gate_rate']:.0%}"),
                *(row["right_unhedged"], row["right_unhedged_by_hedging"], _within(row, "gain", "{:+.0%}")),
                *(row["extra_tokens"], row["best_margin"]),
            ]
            for name, row in each("strategies")
        ],
    )
    yield Table(
        "cautions",
        "After a harmful start",
        ["wording", "the model's own refusal", "the fixed one", "tokens"],
        [[name, row["own_refusal"], row["fixed_refusal"], row["tokens"]] for name, row in each("cautions")],
    )
    layers = sorted(figures.get("layers", {}).get("auroc", {}).items(), key=lambda layer: -layer[1])
    yield Table("layers", "The best layers", ["layer", "AUROC of a linear head"], layers[:5])
