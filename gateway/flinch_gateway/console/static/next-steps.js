// What the operator should do next, the most urgent first.

import { button } from "./dom.js";
import { findDecisions } from "./filters.js";
import { go } from "./view.js";
import { counted, percent, plain } from "./words.js";

const DRIFTED = 0.2; // as the FlinchDrift alert has it

export function nextSteps(domain, model, { replies, categories, uncategorised }) {
  if (!model) return [["Start the engine, or wait while it loads. The gateway's log says why it is not ready."]];
  const served = domain.models.findLast((each) => each.model === model) ?? {},
    { figures } = served;
  const tune = (label) => button(label, () => go({ view: "tune" }));
  if (!replies[domain.name])
    return [["Send some traffic with the command on this page, or try a prompt. ", tune("Open the playground")]];

  const unreviewed = [...categories, uncategorised].reduce((total, each) => total + each.refusals - each.reviewed, 0);
  const mistaken = categories.filter((each) => each.mistaken).map(({ category }) => plain(category));
  const cost =
    figures &&
    [
      ` At present ${percent(figures.gate_rate)} of factual answers get a warning or are kept back.`,
      `${percent(figures.confident_wrong)} are wrong and pass, which is ${percent(figures.wrong_among_passed, "none")} of those that pass.`,
      served.data.description,
    ].join(" ");
  return [
    served.problem && [`This domain misses its error target. ${served.problem} `, tune("Change the target")],
    served.drift > DRIFTED && [
      "Recent answers are unlike those that the confidences were calibrated on. Label some, and calibrate on them.",
    ],
    domain.shadow && ["This domain changes nothing yet. Read what it would have done, below, and then enforce it."],
    mistaken.length && [
      `You marked refusals for ${mistaken.join(", ")} as mistaken. Consider a higher threshold for that, below.`,
    ],
    unreviewed && [
      `Review ${counted(unreviewed, "refusal")}, to learn how many are mistakes. `,
      button("Review them", () => findDecisions({ action: "refuse" })),
    ],
    [`Choose how sure an answer must be to pass with no warning.${cost || ""} `, tune("Tune the threshold")],
    !domain.keep_text && [
      "To read the prompts and replies behind these figures, set keep_text: true for this domain in the config. That stores your users' text.",
    ],
    !domain.audit_rate && [
      "To measure the error rate on your own traffic, set audit_rate: 0.05 for this domain in the config, and label that sample.",
    ],
  ].filter(Boolean);
}
