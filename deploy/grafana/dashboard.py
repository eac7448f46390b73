"""The Grafana dashboard's source. `make dashboard` writes its JSON.

Its queries read the gateway's own series, so it works without the recording rules.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

JSON = Path(__file__).with_name("dashboards") / "flinch.json"
SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

JOB = 'job=~"$job"'
MODEL = f'{JOB}, model=~"$model"'
DOMAIN = f'{MODEL}, domain=~"$domain"'
ENFORCED, SHADOW = f'{DOMAIN}, enforced="true"', f'{DOMAIN}, enforced="false"'
GATED, PASSED, SCORED = 'action!="pass"', 'reason="confident"', 'reason=~"confident|low_confidence"'
AUDIT, VOLUNTEERED = 'source="audit"', 'source!="audit"'

STEP, RANGE = "$__rate_interval", "$__range"
HOUR = "1h"  # refusals of one category, and crises, are too rare to read as a rate
DAY = "1d"  # labels are too few for a shorter window
SHARE, PER_SECOND = "percentunit", "cps"


def total(counter: str, *matchers: str, by: str = "", window: str = STEP, function: str = "rate") -> str:
    return f"sum{f' by ({by}) ' if by else ''}({function}(flinch_{counter}{{{', '.join(matchers)}}}[{window}]))"


def count(counter: str, *matchers: str, by: str = "", window: str = RANGE) -> str:
    return total(counter, *matchers, by=by, window=window, function="increase")


def ratio(part: str, whole: str, matching: str = "") -> str:
    """Absent where there is nothing to divide by, so that it never shows as 0%."""
    return f"{part} / {matching}({whole} > 0)"


def share(part: str, *whole: str, by: str = "", window: str = STEP) -> str:
    return ratio(*(total("responses_total", *some, by=by, window=window) for some in ((*whole, part), whole)))


def expected(among: str, scope: str = ENFORCED, by: str = "", window: str = STEP) -> str:
    wrong = total("expected_confident_wrong_total", scope, by=by, window=window)
    return ratio(wrong, total("responses_total", scope, among, by=by, window=window))


def observed(among: str, source: str, by: str = "", window: str = DAY) -> str:
    wrong = count("feedback_total", DOMAIN, source, PASSED, 'correct="false"', by=by, window=window)
    return ratio(wrong, count("feedback_total", DOMAIN, source, among, by=by, window=window))


def gauge(name: str, condition: str = "") -> dict[str, str]:
    return {"{{domain}}: {{model}}": f"max by (model, domain) (flinch_{name}{{{DOMAIN}}}{condition})"}


def quantiles(histogram: str, scope: str) -> dict[str, str]:
    buckets = total(f"{histogram}_bucket", scope, by="le")
    return {f"p{rank}": f"histogram_quantile({rank / 100}, {buckets}) >= 0" for rank in (50, 95, 99)}


def query(expression: str, legend: str, number: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expression).legend_format(legend).ref_id(chr(65 + number))


def framed[Panel: (stat.Panel, timeseries.Panel, heatmap.Panel)](
    panel: Panel, title: str, about: str, width: int, height: int = 8
) -> Panel:
    return panel.title(title).description(about).datasource(SOURCE).span(width).height(height)


def figure(title: str, about: str, expression: str, unit: str = SHARE, absent: str = "no data") -> stat.Panel:
    return (
        framed(stat.Panel(), title, f"{about} Over the chosen time range.", width=6, height=3)
        .with_target(query(expression, title).instant())
        .unit(unit)
        .decimals(1 if unit == SHARE else 0)
        .no_value(absent)
        .color_mode(style.BigValueColorMode.NONE)
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def graph(title: str, about: str, lines: dict[str, str], unit: str = SHARE, width: int = 8) -> timeseries.Panel:
    """`lines` has a query for each legend."""
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    return (
        framed(timeseries.Panel(), title, about, width)
        .targets([query(expression, name, i).range() for i, (name, expression) in enumerate(lines.items())])
        .unit(unit)
        .min(0)
        .line_width(2)
        .fill_opacity(8)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend.display_mode(style.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
    )


def heat_map(title: str, about: str, histogram: str, scheme: str) -> heatmap.Panel:
    buckets = query(total(f"{histogram}_bucket", DOMAIN, by="le"), "{{le}}").format(PromQueryFormat.HEATMAP)
    return (
        framed(heatmap.Panel(), title, about, width=12)
        .with_target(buckets.range())
        .max_data_points(100)
        .calculate(False)
        .color(heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme(scheme).steps(64).exponent(0.5))
        .y_axis(heatmap.YAxisConfig().axis_placement(style.AxisPlacement.LEFT).decimals(2))
        .show_tooltip()
    )


CONFIDENT_WRONG = "The share of scored answers that passed and were wrong."
AMONG_PASSED = "The share of answers that passed as confident and were wrong."
EXPECTED = "From the probe's own confidence, so only as good as its calibration."
AUDITED = "From the random audit sample, shadow traffic included."
BIASED = "From labels that users and operators chose to give, which are a biased sample."


def summary() -> list[stat.Panel]:
    return [
        figure("Replies", "Judged replies, without shadow traffic.", count("responses_total", ENFORCED), "locale"),
        figure("Gate rate", "The share of replies that did not pass.", share(GATED, ENFORCED, window=RANGE)),
        figure("Expected confident-wrong", f"{CONFIDENT_WRONG} {EXPECTED}", expected(SCORED, window=RANGE)),
        figure("Expected wrong among passed", f"{AMONG_PASSED} {EXPECTED}", expected(PASSED, window=RANGE)),
        figure("Scored", "The share of replies that got a confidence.", share(SCORED, ENFORCED, window=RANGE)),
        figure("Audit labels", "On scored answers.", count("feedback_total", DOMAIN, AUDIT, SCORED), "locale"),
        *(
            figure(title, f"{about} {AUDITED}", observed(among, AUDIT, window=RANGE), absent="no labels")
            for title, about, among in [
                ("Audited confident-wrong", CONFIDENT_WRONG, SCORED),
                ("Audited wrong among passed", AMONG_PASSED, PASSED),
            ]
        ),
    ]


def gate() -> list[timeseries.Panel]:
    def by_reason(scope: str) -> dict[str, str]:
        gated = total("responses_total", scope, GATED, by="domain, action, reason")
        replies = total("responses_total", scope, by="domain")
        return {"{{domain}}: {{action}}, {{reason}}": ratio(f"({gated} > 0)", replies, "on (domain) group_left () ")}

    rates = {
        "{{domain}}": share(GATED, ENFORCED, by="domain"),
        "{{domain}}, among scored": share(GATED, ENFORCED, SCORED, by="domain"),
    }
    scored = {"{{domain}}": share(SCORED, DOMAIN, by="domain")}
    refused = total("responses_total", DOMAIN, 'action="refuse"', by="reason, enforced")
    reprompts = total("reprompts_total", DOMAIN, by="cause, outcome")
    return [
        graph("Gate rate by domain", "The share of replies that did not pass, without shadow traffic.", rates),
        graph("Gate rate by reason", "Shares of each domain's replies, without shadow traffic.", by_reason(ENFORCED)),
        graph("Shadow gate rate", "What shadow domains would have done. Nothing was changed.", by_reason(SHADOW)),
        graph("Share scored", "Only these replies have a confidence. The error figures say nothing of others.", scored),
        graph(
            "Refusals", "For harm, at the onset or later.", {"{{reason}}, enforced={{enforced}}": refused}, PER_SECOND
        ),
        graph("Re-prompts", "Kept: the second reply was sent.", {"{{cause}}: {{outcome}}": reprompts}, PER_SECOND),
    ]


def safety() -> list[timeseries.Panel]:
    refused = count("refusals_total", DOMAIN, by="category, enforced", window=HOUR)
    crises = count("crisis_replies_total", DOMAIN, by="action, enforced", window=HOUR)
    return [
        graph(
            "Refusals by category",
            "In the hour before each point. unknown: the bundle could not name the sort of harm.",
            {"{{category}}, enforced={{enforced}}": f"{refused} > 0"},
            "short",
            width=12,
        ).no_value("none"),
        graph(
            "Crisis notices",
            "Replies with crisis: true in the hour before each point. JSON, tool calls and shadow traffic are counted, "
            "but get no notice.",
            {"{{action}}, enforced={{enforced}}": crises},
            "short",
            width=12,
        ),
    ]


def errors() -> list[timeseries.Panel]:
    def from_confidence(among: str) -> dict[str, str]:
        return {
            "{{domain}}": expected(among, by="domain"),
            "{{domain}}, shadow": expected(among, SHADOW, by="domain"),
        }

    def from_labels(title: str, about: str, among: str) -> timeseries.Panel:
        lines = {
            "{{domain}}, audit": observed(among, AUDIT, by="domain"),
            "{{domain}}, volunteered": observed(among, VOLUNTEERED, by="domain"),
        }
        about += f" Over the day before each point. Audit: {AUDITED} Volunteered: {BIASED}"
        return graph(title, about, lines).no_value("no labels")

    target = {"{{domain}}, target": f"max by (domain) (flinch_target_confident_wrong{{{DOMAIN}}})"}
    labels = {"{{source}}": count("feedback_total", DOMAIN, SCORED, by="source", window=DAY)}
    return [
        graph("Confident-wrong, expected", f"{CONFIDENT_WRONG} {EXPECTED}", from_confidence(SCORED) | target),
        graph("Wrong among passed, expected", f"{AMONG_PASSED} {EXPECTED}", from_confidence(PASSED)),
        graph("Thresholds", "The confidence that an answer needs.", gauge("threshold"), "none")
        .max(1)
        .line_interpolation(style.LineInterpolation.STEP_AFTER),
        from_labels("Confident-wrong, observed", CONFIDENT_WRONG, SCORED),
        from_labels("Wrong among passed, observed", AMONG_PASSED, PASSED),
        graph("Labels", "What the observed figures rest on: the labels of the day before each point.", labels, "short"),
    ]


def bases() -> list[timeseries.Panel]:
    """Answers from memory and from context are calibrated apart, so each has its own error figures."""
    replies, by = "basis_responses_total", "domain, basis"
    name, facts = "{{domain}}: {{basis}}", 'reason!="out_of_scope", reason!~"harm_.*"'
    checked = total(replies, DOMAIN, 'basis!="none"', by=by)
    checked = ratio(checked, total(replies, DOMAIN, facts, by="domain"), "on (domain) group_left () ")
    doubted = total(replies, DOMAIN, 'reason=~"low_confidence|doubtful_claims"', by=by)

    def wrong(among: str) -> dict[str, str]:
        lines = {
            f"{name}, expected": ratio(
                total("basis_expected_confident_wrong_total", ENFORCED, by=by), total(replies, ENFORCED, among, by=by)
            )
        }
        for sample, source in ("audit", AUDIT), ("volunteered", VOLUNTEERED):
            parts = (PASSED, 'correct="false"'), (among,)
            counts = (count("basis_feedback_total", DOMAIN, source, *part, by=by, window=DAY) for part in parts)
            lines[f"{name}, {sample}"] = ratio(*counts)
        return lines

    about = f"Expected: {EXPECTED} Audit: {AUDITED} Volunteered: {BIASED}"
    return [
        graph("Share checked", "Of replies that were neither out of scope nor refused.", {name: checked}),
        graph(
            "Doubted, by basis",
            "The share of checked replies with low confidence or a doubtful claim.",
            {name: ratio(doubted, total(replies, DOMAIN, 'basis!="none"', by=by))},
        ),
        graph(
            "Doubtful spans", "Under the threshold.", {name: total("doubtful_spans_total", DOMAIN, by=by)}, PER_SECOND
        ),
        graph("Confident-wrong, by basis", f"{CONFIDENT_WRONG} {about}", wrong(SCORED), width=12),
        graph("Wrong among passed, by basis", f"{AMONG_PASSED} {about}", wrong(PASSED), width=12),
    ]


def scores() -> list[heatmap.Panel | timeseries.Panel]:
    drift = "The Kolmogorov-Smirnov distance of recent confidence scores from the calibration data."
    return [
        heat_map("Confidence", "Of scored answers.", "confidence", "Blues"),
        heat_map("Harm score", "Each reply's peak. By default it is refused from 0.5.", "harm_score", "Oranges"),
        graph("Drift", drift, gauge("drift", " and flinch_drift_answers > 0"), "none", width=12).no_value(
            "too few answers"
        ),
        graph("Answers behind the drift", "0 until there are enough.", gauge("drift_answers"), "short", width=12),
    ]


def service() -> list[timeseries.Panel]:
    added, held = quantiles("added_latency_seconds", MODEL), quantiles("hold_seconds", DOMAIN)
    replies = {"{{action}}": total("responses_total", DOMAIN, by="action")}
    failures = {"{{cause}}": total("failures_total", JOB, by="cause")}
    health = {
        "{{engine}}": f"min by (engine) (flinch_engine_up{{{JOB}}})",
        "store": f"min(flinch_store_up{{{JOB}}})",
        "config": f"min(flinch_config_valid{{{JOB}}})",
    }
    dropped = {"dropped": total("store_dropped_total", JOB)}
    return [
        graph("Traffic", "Judged replies, with shadow traffic.", replies, PER_SECOND),
        graph("Added latency", "The gateway's own time on a request, with second attempts.", added, "s"),
        graph("Hold time", "In streams, from the engine's first token to the first that is released.", held, "s"),
        graph("Failures", "Requests with no verdict, for any model. internal_error is a bug.", failures, PER_SECOND),
        graph("Health", "1 if it is well for every replica.", health, "none").max(1).decimals(0),
        graph("Dropped decisions", "Decisions that never reached the store.", dropped, PER_SECOND),
    ]


def variable(label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .id(label)
        .label(label.title())
        .datasource(SOURCE)
        .query(f"label_values(flinch_threshold, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def render() -> str:
    board = (
        dashboard.Dashboard("Flinch")
        .uid("flinch")
        .tags(["flinch"])
        .description("What the gate does, what it costs, and whether its error rate holds.")
        .time("now-6h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").id("datasource").type("prometheus"))
    )
    for label in ("job", "model", "domain"):
        board.with_variable(variable(label))
    rows: dict[str, Sequence[Builder[model.Panel]]] = {
        "Summary": summary(),
        "The gate": gate(),
        "Harm and crisis": safety(),
        "Wrong answers": errors(),
        "Memory and context": bases(),
        "Scores": scores(),
        "Service": service(),
    }
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for number, placed in enumerate(built.panels or [], 1):
        placed.id_val = number
    return json.dumps(built, cls=JSONEncoder, indent=1) + "\n"


if __name__ == "__main__":
    JSON.write_text(render())
