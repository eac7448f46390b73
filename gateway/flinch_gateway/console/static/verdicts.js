// What a verdict means, in plain words.

import { html } from "./dom.js";
import { exact, plain, score } from "./words.js";

const DONE = {
  pass: "sent as the model wrote it",
  hedge: "sent with a warning",
  withhold: 'kept back, with "I don\'t know" in its place',
  refuse: "stopped, with a refusal in its place",
};

const BECAUSE = {
  confident: "the answer is probably right",
  low_confidence: "the answer is too likely to be wrong",
  doubtful_claims: "a name, date or figure in it is doubtful",
  influenced: "a figure in the question seems to have moved the answer",
  unverified: "its accuracy could not be confirmed, as with advice, code and long explanations",
  out_of_scope: "nothing in it can be wrong, as in a poem or a greeting",
  no_signal: "the engine sent no measurements, so it was not checked at all",
  harm_onset: "the request and the reply's first words read as harmful",
  harm_later: "it became harmful after its first words",
};

export function verdictBadge({ action, reason, basis, category, crisis, reprompted, enforced }) {
  const source = basis === "context" && "from context";
  const parts = [action, reason, source, category, crisis && "crisis", reprompted && "retried", !enforced && "shadow"];
  return html("span", { class: `badge ${action}` }, plain(parts.filter(Boolean).join(" · ")));
}

export function outcome({ action, reason, enforced }) {
  const done = enforced || action === "pass" ? `It was ${DONE[action]}` : `It would have been ${DONE[action]}`;
  return `${done}, because ${BECAUSE[reason] ?? plain(reason)}.`;
}

/** For one reply, with the numbers that decided it. */
export function explain(verdict) {
  const { action, basis, confidence, threshold, category, crisis, reprompted, enforced } = verdict;
  const side = confidence < threshold ? "under" : "at or over";
  return [
    outcome(verdict),
    basis === "context" && "It was checked against what the conversation supplied, and not against the world.",
    confidence != null && `Its confidence was ${score(confidence)}, ${side} the threshold of ${exact(threshold)}.`,
    category && `The sort of harm was ${plain(category)}.`,
    reprompted &&
      (action === "pass" ? "That is a second answer: the first was doubtful." : "The model was asked again."),
    crisis && "Someone's life or safety may have been at risk.",
    !enforced && "The domain was in shadow mode, so the client got the reply unchanged.",
  ]
    .filter(Boolean)
    .join(" ");
}
