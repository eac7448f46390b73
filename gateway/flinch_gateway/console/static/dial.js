// The form that sets a domain's threshold or target, and every other way of changing it.

import { call, domainPath } from "./api.js";
import { onDrag, showCurve } from "./curve.js";
import { $, tell } from "./dom.js";
import { pointAt, showFigures, showWhatIf } from "./figures.js";
import { refresh, view } from "./view.js";
import { describe, exact, inPercent, score } from "./words.js";

const form = $("dial"),
  fields = form.elements;

// The version that an unapplied edit began from. Polling leaves it alone, or Apply would overwrite unseen changes.
let base = null;
let isSaving = false;
let exactThreshold = null; // until the slider is moved, as it would round this to its own steps

/** One setting governs both sorts of answer, but each has a curve of its own. */
function listed() {
  $("answers").hidden = !view.domain.context_models.some(({ model }) => model === view.model);
  return $("answers").hidden ? "models" : $("answers").value;
}

export function discard() {
  base = null;
  tell($("outcome"));
}

/** The labels that the operator has asked to fit to, if any. Naming those in force would fit to them afresh. */
export function newCalibration() {
  const chosen = fields.calibration.value;
  return base !== null && (fields.refit.checked || chosen !== view.domain.setting.calibration) ? chosen : null;
}

function fillForm({ threshold, max_confident_wrong: target, adapt, calibration }, inForce) {
  fields.mode.value = target == null ? "threshold" : "target";
  fields.threshold.value = exactThreshold = threshold ?? inForce;
  fields.refit.checked = false;
  fields.adapts.checked = Boolean(adapt);
  const values = { target: inPercent(target ?? 0.05), min: 0.5, max: 0.95, labels: "audit", ...adapt, calibration };
  for (const [name, value] of Object.entries(values)) if (fields[name].value !== `${value}`) fields[name].value = value;
}

function readForm() {
  const calibration = newCalibration(),
    threshold = exactThreshold ?? fields.threshold.valueAsNumber;
  if (fields.mode.value === "threshold") return { threshold, adapt: null, calibration };
  const bounds = { min: fields.min.valueAsNumber, max: fields.max.valueAsNumber, labels: fields.labels.value };
  const target = Number((fields.target.valueAsNumber / 100).toPrecision(12));
  return { max_confident_wrong: target, adapt: fields.adapts.checked ? bounds : null, calibration };
}

/** The threshold that the gateway will start from for this target, if there is one. */
function meeting(points, target, adapt) {
  const lowest = points.find((point) => point.upper_bound <= target && point.passed > 0)?.threshold;
  return lowest != null && adapt?.min <= adapt?.max ? Math.min(Math.max(lowest, adapt.min), adapt.max) : lowest;
}

function showDial() {
  const { domain, curve } = view,
    isEdited = base !== null;
  const served = domain[listed()].findLast(({ model }) => model === view.model); // the newest, if it has two bundles
  const inForce = served?.threshold ?? domain.threshold,
    points = curve?.points ?? [];
  if (!isEdited) fillForm(domain.setting, inForce);
  const { threshold, max_confident_wrong: target, adapt, calibration } = readForm();
  const chosen = isEdited ? (threshold ?? meeting(points, target, adapt)) : inForce;
  const isUnmet = isEdited && points.length > 0 && target > 0 && !(pointAt(points, chosen)?.upper_bound <= target);

  const origin = domain.source === "admin" ? `version ${domain.version}, over the config` : "from the config";
  $("dial-title").textContent = `Dial for ${domain.name}`;
  $("in-force").textContent = `In force: ${describe(domain.setting)} (${origin})`;
  $("shadow").hidden = !domain.shadow;
  const problem = view.curveProblem ?? served?.problem ?? "";
  tell(
    $("problem"),
    isUnmet ? `No threshold${adapt ? " within these bounds" : ""} meets this target on this data.` : problem,
  );
  $("targeting").hidden = $("targeting").disabled = target === undefined;
  $("adapting").hidden = $("adapting").disabled = !adapt;
  $("refitting").hidden =
    domain.setting.calibration === "bundle" || fields.calibration.value !== domain.setting.calibration;
  if (chosen != null) fields.threshold.value = chosen;
  $("slider-value").textContent = chosen == null ? score(null) : exact(chosen);
  for (const id of ["apply", "discard"]) $(id).ariaDisabled = !isEdited || isSaving;

  const point = pointAt(points, chosen);
  showCurve({
    points,
    chosen: point,
    inForce: !calibration && chosen !== inForce && pointAt(points, inForce),
    target,
    absent: served ? "No calibration data to draw" : "No engine is ready",
  });
  showFigures(curve, point);
  showWhatIf(curve, chosen);
}

export async function loadDial({ name }, model, isStoreUp) {
  const calibration = newCalibration();
  // The form works without its curve, so that it still shows the setting while the store is down.
  const [curve] = await Promise.allSettled([call("GET", domainPath(name, `/curve?calibration=${calibration ?? ""}`))]);
  return () => {
    view.curve = curve.value?.[listed()].findLast((each) => each.model === model);
    view.curveProblem = isStoreUp ? curve.reason?.message : null;
    showDial();
  };
}

/** Send a change that rests on `version`. */
export async function change(method, rest, json, version) {
  if (isSaving) return;
  const { name } = view.domain;
  let outcome, isConflict;
  isSaving = true;
  try {
    const { setting } = await call(method, domainPath(name, rest), { json, version });
    base = null;
    outcome = [`Applied to ${name}: ${describe(setting)}.`, "good"];
  } catch (error) {
    isConflict = [409, 412].includes(error.status);
    outcome = [error.message, "bad"];
  }
  isSaving = false;
  await refresh();
  if (isConflict && view.domain.name === name) {
    if (base !== null) base = view.domain.version;
    const now = describe(view.domain.setting);
    outcome = [`Not applied: someone else has just set ${name} to ${now}. Try again to replace that.`, "warn"];
  }
  tell($("outcome"), ...outcome);
}

function edited(field) {
  base ??= view.domain.version;
  if (field === fields.threshold) fields.mode.value = "threshold";
  if (field === fields.threshold || fields.mode.value === "target") exactThreshold = null;
  tell($("outcome"));
  showDial();
  if (field === fields.calibration || field === fields.refit) refresh();
}

form.addEventListener("input", ({ target }) => (target === $("answers") ? refresh() : edited(target)));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (base !== null) change("PUT", "", readForm(), base);
});
$("discard").addEventListener("click", () => {
  discard();
  showDial();
  refresh();
});
onDrag((threshold) => {
  fields.threshold.value = threshold;
  edited(fields.threshold);
});
