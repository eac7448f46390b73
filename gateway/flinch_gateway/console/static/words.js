// How figures, settings and verdicts are written.

import { html } from "./dom.js";

export const count = (number) => number.toLocaleString("en");
export const score = (value) => (value == null ? "–" : value.toFixed(2));

/** A threshold in full, since it may have more places than the slider has. */
export const exact = (value) => (Number(score(value)) === value ? score(value) : String(Number(value.toFixed(4))));
export const inPercent = (share) => Number((100 * share).toPrecision(12));

export function percent(share, absent = "no data") {
  if (share == null) return absent;
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function describe({ threshold, max_confident_wrong: target, adapt, calibration }) {
  return [
    target == null ? `threshold ${exact(threshold)}` : `confident-wrong at most ${inPercent(target)}%`,
    adapt && `adapting within ${exact(adapt.min)} to ${exact(adapt.max)}`,
    calibration !== "bundle" && `calibrated on ${calibration} labels`,
  ].filter(Boolean).join(", ");
}

export function verdictBadge({ action, reason, basis, category, crisis, reprompted, enforced }) {
  const parts = [action, reason, basis === "context" && "from context", category, crisis && "crisis", reprompted && "retried", !enforced && "shadow"];
  return html("span", { class: `badge ${action}` }, parts.filter(Boolean).join(" · ").replaceAll("_", " "));
}

export function time(iso) {
  const when = new Date(iso);
  const isToday = when.toDateString() === new Date().toDateString();
  const style = isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
  return html("time", { datetime: iso, title: iso }, when.toLocaleString([], { ...style, hourCycle: "h23" }));
}
