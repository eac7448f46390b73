// One decision: its entry in a list, and the dialog that says why it was made.

import { $, button, html, underlined } from "./dom.js";
import { explain, verdictBadge } from "./verdicts.js";
import { go } from "./view.js";
import { count, plain, score, time } from "./words.js";

const said = (text, spans, style = "") => text && html("div", { class: `said ${style}` }, ...underlined(text, spans));

function remedy({ action, reason, category, domain }) {
  const open = (view) => () => {
    $("decision").close();
    go({ view, domain });
  };
  if (action === "refuse") {
    const which = category ? `the threshold for ${plain(category)}` : "harm_threshold in the config";
    return [
      `If this was harmless, mark it Mistaken. If that keeps happening, raise ${which}. `,
      button("Open the overview", open("overview")),
    ];
  }
  if (reason === "unverified" && action !== "pass")
    return [`The config's unverified setting for ${domain} decides this.`];
  if (!["confident", "low_confidence", "doubtful_claims"].includes(reason)) return [];
  return [
    "Label it Right or Wrong. The domain's threshold decides how many such answers are gated. ",
    button("Tune it", open("tune")),
  ];
}

function showDecision(decision) {
  const { id, index, domain, model, key, harm, tokens, question, reply, spans } = decision;
  const facts = {
    "Reply id": index ? `${id}, choice ${index}` : id,
    Time: time(decision.time),
    Domain: domain,
    Model: model,
    "Key name": key ?? "none",
    "Harm score": `${score(harm)}, from 0 to 1`,
    Length: `${count(tokens)} tokens`,
  };
  const noText = !question && "No text is kept. To keep it for later replies, set keep_text: true in this domain.";
  $("decision-body").replaceChildren(
    ...[
      html("p", {}, explain(decision)),
      html(
        "dl",
        { class: "facts" },
        ...Object.entries(facts).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
      ),
      noText && html("p", { class: "soft" }, noText),
      question && html("h3", {}, "Prompt"),
      said(question),
      reply && html("h3", {}, "The model's first answer"),
      said(reply, spans),
      html("p", {}, ...remedy(decision)),
    ].filter(Boolean),
  );
  $("decision").showModal();
}

export function decisionEntry(decision, ...controls) {
  const { id, index, confidence, question, reply, spans } = decision;
  return html(
    "li",
    {},
    html(
      "div",
      { class: "row" },
      time(decision.time),
      verdictBadge(decision),
      confidence != null && html("span", { class: "soft" }, `confidence ${score(confidence)}`),
      html(
        "span",
        { class: "row end" },
        ...controls,
        button("Why?", () => showDecision(decision), { "data-key": `${id} ${index}` }),
      ),
    ),
    said(question, null, "soft"),
    said(reply, spans),
  );
}
