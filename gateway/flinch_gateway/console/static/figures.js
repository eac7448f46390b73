// What a threshold costs, on the calibration data and on recent traffic.

import { $, figure, update } from "./dom.js";
import { count, percent, score } from "./words.js";

/** Between two points it is the lower, which never understates the errors. */
export const pointAt = (points, threshold) => points.findLast((point) => point.threshold <= threshold);

export function showFigures(curve, point) {
  const { claim, answers, description } = curve?.data ?? {};
  const strength = claim === "bound" ? "Measured" : "Estimated";
  $("claim").textContent = point ? `${strength} at threshold ${score(point.threshold)}` : "No estimate";
  const spoken = point && `gate rate ${percent(point.gate_rate)}, confident-wrong ${percent(point.confident_wrong)}`;
  $("slider").ariaValueText = point ? `${score(point.threshold)}: ${spoken}` : null;
  $("basis").textContent = description ?? "";
  update($("figures"), [
    figure(
      "Gate rate",
      percent(point?.gate_rate),
      point && `${count(answers - point.passed)} of ${count(answers)}`,
      "Answers that get a warning, or are kept back.",
    ),
    figure(
      "Confident-wrong",
      percent(point?.confident_wrong),
      point && `95% ${claim === "bound" ? "bound" : "limit on this data"}: ${percent(point.upper_bound)}`,
      "Answers that are wrong and pass with no warning, out of all answers.",
    ),
    figure(
      "Wrong among passed",
      percent(point?.wrong_among_passed, point && "none pass"),
      point && `${count(point.wrong)} of ${count(point.passed)}`,
      "The same wrong answers, out of only those that pass.",
    ),
  ]);
}

export function showWhatIf(curve, threshold) {
  const { replies = 0, scored = 0, gated_unscored: unscored = 0, points = [] } = curve?.recent ?? {};
  const point = pointAt(points, threshold), now = pointAt(points, curve?.threshold);
  $("traffic").textContent = replies
    ? `Recent traffic: ${count(scored)} scored answers in ${count(replies)} replies`
    : `Recent traffic: ${curve ? "none yet" : "not available"}`;
  const change = point && point.gated - now.gated;
  const against = change ? `${count(Math.abs(change))} ${change > 0 ? "more" : "fewer"} than now` : "the same as now";
  const amongPassed = (share) => (share == null ? "none pass" : `${percent(share)} among passed`);
  const gated = (point?.gated ?? 0) + unscored;
  const observed = (name, labels, meaning) =>
    figure(
      `Observed, ${name}`,
      percent(labels?.confident_wrong, curve && "no labels"),
      labels && `${amongPassed(labels.wrong_among_passed)}\n${count(labels.labels)} labelled, as gated then`,
      meaning,
    );
  update($("what-if"), [
    figure(
      "Would be gated",
      percent(replies ? gated / replies : null),
      replies && `${count(gated)} of ${count(replies)} replies, ${against}`,
      unscored && `${count(unscored)} of those had no confidence, as they were refused or could not be checked.`,
    ),
    figure(
      "Expected confident-wrong",
      percent(point?.expected_confident_wrong),
      point && amongPassed(point.expected_wrong_among_passed),
      "Out of the scored answers, if their confidences are true.",
    ),
    observed("audit", curve?.observed.audit, "Confident-wrong, by your labels on a random sample."),
    observed("volunteered", curve?.observed.feedback, "Confident-wrong, by labels that people chose to give."),
  ]);
}
