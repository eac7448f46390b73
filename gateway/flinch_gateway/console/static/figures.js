// What a threshold costs, on the calibration data and on recent traffic.

import { $, html, update } from "./dom.js";
import { count, percent, score } from "./words.js";

export const nearest = (points, threshold) => (threshold == null ? undefined : points[Math.round(threshold * 100)]);

const figure = (name, value, detail, tone = "") =>
  html("div", { class: tone }, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "soft" }, detail));

export function showFigures(curve, point) {
  const { claim, answers, description } = curve?.data ?? {};
  const strength = claim === "bound" ? "Measured on this domain's random sample" : "An estimate for this domain";
  $("claim").textContent = point ? `${strength}, at ${score(point.threshold)}` : "No estimate";
  $("basis").textContent = description ?? "";
  update($("figures"), [
    figure("Gate rate", percent(point?.gate_rate), point && `${count(answers - point.passed)} of ${count(answers)}`),
    figure(
      "Confident-wrong",
      percent(point?.confident_wrong),
      point && `95% ${claim === "bound" ? "bound" : "limit on this data"}: ${percent(point.upper_bound)}`,
    ),
    figure(
      "Wrong among passed",
      percent(point?.wrong_among_passed, point && "none pass"),
      point && `${count(point.wrong)} of ${count(point.passed)}`,
    ),
  ]);
}

export function showWhatIf(curve, threshold) {
  const { replies = 0, scored = 0, points = [] } = curve?.recent ?? {};
  const point = nearest(points, threshold), now = nearest(points, curve?.threshold);
  $("traffic").textContent = replies
    ? `Recent traffic: ${count(scored)} scored answers in ${count(replies)} replies`
    : "Recent traffic: none yet";
  const change = point && point.gated - now.gated;
  const against = change ? `, ${count(Math.abs(change))} ${change > 0 ? "more" : "fewer"} than now` : ", as now";
  const amongPassed = (share) => (share == null ? "none pass" : `${percent(share)} among passed`);
  const observed = (name, labels) =>
    figure(
      `Observed: ${name}`,
      percent(labels?.confident_wrong, "no labels"),
      labels && `${amongPassed(labels.wrong_among_passed)}; ${count(labels.labels)} labelled, as gated then`,
    );
  update($("what-if"), [
    figure("Would be gated", percent(point?.gate_rate), point && count(point.gated) + against),
    figure(
      "Expected conf.-wrong",
      percent(point?.expected_confident_wrong),
      point && amongPassed(point.expected_wrong_among_passed),
    ),
    observed("audit", curve?.observed.audit),
    observed("volunteered", curve?.observed.feedback),
  ]);
}
