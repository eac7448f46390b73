"""What a dial does, and what another setting would do. Each figure comes with the data that it rests on."""

from collections import Counter

from sqlalchemy import Connection

from flinch_core.bundle.manifest import Manifest
from flinch_core.errors import ApiError
from flinch_core.gating import thresholds
from flinch_core.types import Json
from flinch_gateway.api.admin.common import iso
from flinch_gateway.state import GatewayState
from flinch_gateway.store import decisions, labels
from flinch_gateway.thresholds.domains import Calibration, DomainThreshold, Recalibration, ThresholdSetting

MIN_LABELS = 100
RECENT_ANSWERS = 5000

Served = list[tuple[str, str, Manifest]]  # each model with a calibration key and its bundle's manifest

_DESCRIPTIONS = {
    "bundle": "An estimate from the bundle's {} calibration answers, which are not this domain's traffic.",
    "audit": "A 95% bound from {} labelled answers of this domain's random audit sample.",
    "feedback": "An estimate from {} volunteered labels of this domain, which are not a random sample.",
}


def served(gateway: GatewayState) -> Served:
    by_model = gateway.pool.bundles().items()
    return [(model, *each) for model, bundles in by_model for each in thresholds.calibrations(bundles).items()]


def from_memory(calibrations: Served) -> Served:
    return [each for each in calibrations if thresholds.bundle_and_basis(each[1])[1] == "memory"]


def _named(model: str, key: str) -> Json:
    bundle, basis = thresholds.bundle_and_basis(key)
    return {"model": model, "bundle": bundle, "basis": basis}


def _by_basis(entries: list[Json]) -> Json:
    """`models` has one entry for each bundle, as programs expect, so answers from context are listed apart."""
    lists = {"models": "memory", "context_models": "context"}
    return {name: [entry for entry in entries if entry["basis"] == basis] for name, basis in lists.items()}


def domain(gateway: GatewayState, dial: DomainThreshold) -> Json:
    models, setting = [], dial.setting
    for model, bundle, manifest in served(gateway):
        threshold, table = dial.tune(bundle, manifest).threshold, setting.table(bundle, manifest)
        drift, _ = gateway.store.drift.get((dial.name, bundle), (None, 0))
        models.append(
            {
                **_named(model, bundle),
                "threshold": threshold,
                "target_met": bundle not in dial.problems if setting.max_confident_wrong else None,
                "problem": dial.problems.get(bundle),
                "adapted_labels": dial.adapted[bundle].labels if bundle in dial.adapted else 0,
                "drift": drift,
                "data": _data(setting, bundle, manifest),
                "figures": thresholds.point(table, threshold)._asdict() if thresholds.size(table) else None,
            }
        )
    return {
        "name": dial.name,
        "version": dial.edit.version,
        "source": dial.edit.source,
        "setting": setting.shown(),
        "config": ThresholdSetting.of(dial.policy).shown(),
        "threshold": dial.strictest({bundle: manifest for _, bundle, manifest in from_memory(served(gateway))}),
        "shadow": dial.policy.shadow,
        "keep_text": dial.policy.keep_text,
        "audit_rate": dial.policy.audit_rate,
        "audit": gateway.store.expiry.audit(dial.name),
        **_by_basis(models),
    }


def fits(connection: Connection, name: str, calibration: Calibration, bundles: Served) -> dict[str, Recalibration]:
    if calibration == "bundle":
        return {}
    found, most = {}, 0
    for _, bundle, _ in bundles:
        known = labels.scored(connection, name, bundle, calibration)
        most = max(most, len(known))
        if len(known) >= MIN_LABELS:
            scores, correct = [label.score or 0.0 for label in known], [label.correct for label in known]
            scale = thresholds.PlattScale.fit(scores, correct)
            found[bundle] = Recalibration(
                scale=scale, table=thresholds.tabulate([scale(score) for score in scores], correct)
            )
    if not found:
        message = f"calibration: it needs {MIN_LABELS} `{calibration}` labels of one bundle, and {name} has {most}."
        raise ApiError(422, message, param="calibration", code="too_few_labels")
    return found


def curves(connection: Connection, dial: DomainThreshold, calibration: Calibration | None, bundles: Served) -> Json:
    """With a `calibration`, those that applying it now would give."""
    setting = dial.setting
    if calibration:
        setting = ThresholdSetting(calibration=calibration, fits=fits(connection, dial.name, calibration, bundles))
    models = []
    for model, bundle, manifest in bundles:
        table = setting.table(bundle, manifest)
        observed = {
            sample_kind: _observed(labels.tally(connection, dial.name, bundle, sample_kind))
            for sample_kind in labels.SAMPLE_KINDS
        }
        models.append(
            {
                **_named(model, bundle),
                "threshold": dial.tune(bundle, manifest).threshold,
                "data": _data(setting, bundle, manifest),
                "points": [thresholds.point(table, step)._asdict() for step in thresholds.STEPS]
                if thresholds.size(table)
                else [],
                "recent": _recent(connection, dial.name, bundle, setting),
                "observed": observed,
            }
        )
    return _by_basis(models)


def _data(setting: ThresholdSetting, bundle: str, manifest: Manifest) -> Json:
    source = setting.calibration if bundle in setting.fits else "bundle"
    answers = thresholds.size(setting.table(bundle, manifest))
    description = _DESCRIPTIONS[source].format(f"{answers:,}") if answers else "The bundle has no calibration data."
    claim = "bound" if source == "audit" and not setting.adapt else "estimate"
    if source == "audit" and setting.adapt:
        description = f"An estimate from {answers:,} audited answers of this domain, as the threshold adapts."
    return {"source": source, "answers": answers, "claim": claim, "description": description}


def _recent(connection: Connection, name: str, bundle: str, setting: ThresholdSetting) -> Json:
    rows = decisions.scores(connection, name, bundle, 0, RECENT_ANSWERS)
    since = rows[-1][0] if len(rows) == RECENT_ANSWERS else 0
    confidence, points = setting.scaled(bundle, (score for _, score in rows)), []
    if scored := len(rows):
        doubts = thresholds.counts_at_or_above(confidence, [1 - value for value in confidence])
        for step, (passed, wrong) in enumerate(zip(thresholds.counts_at_or_above(confidence), doubts, strict=True)):
            counts = {"threshold": step / 100, "passed": passed, "gated": scored - passed}
            rates = {"gate_rate": 1 - passed / scored, "expected_confident_wrong": wrong / scored}
            points.append(counts | rates | {"expected_wrong_among_passed": wrong / passed if passed else None})
    replies, gated = decisions.count(connection, name, bundle, since)
    totals = {"replies": replies, "scored": scored, "gated_unscored": gated}
    return totals | {"since": iso(rows[-1][0]) if rows else None, "points": points}


def _observed(counts: Counter[tuple[bool, bool]]) -> Json | None:
    if not (total := counts.total()):
        return None
    passed, wrong = counts[True, True] + counts[True, False], counts[True, False]
    rates = {"confident_wrong": wrong / total, "wrong_among_passed": wrong / passed if passed else None}
    return {"labels": total, "passed": passed, "wrong": wrong, **rates}
