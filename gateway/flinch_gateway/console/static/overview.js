// Is it working, what did it do and why, and what would shadow mode have done?

import { call } from "./api.js";
import { showCategories } from "./categories.js";
import { decisionEntry } from "./decision.js";
import { $, button, figure, html, tell, update } from "./dom.js";
import { findDecisions } from "./filters.js";
import { nextSteps } from "./next-steps.js";
import { outcome, verdictBadge } from "./verdicts.js";
import { refresh } from "./view.js";
import { count, counted, percent } from "./words.js";

const GATED = { hedge: "hedged", withhold: "withheld", refuse: "refused" };
const EXAMPLES = 2; // of each of those

let since; // the start of the period shown. A button outlives the poll that drew it

const sum = (outcomes, field = "replies") => outcomes.reduce((total, each) => total + each[field], 0);

export async function loadOverview(domain, model) {
  const overview = await call(
    "GET",
    `overview?${new URLSearchParams({ domain: domain.name, hours: $("hours").value })}`,
  );
  const examples = domain.shadow ? await shadowExamples(overview) : [];
  return () => {
    since = overview.since;
    tell($("health"), model ? "Flinch is working" : "No engine is ready, so requests get a 503");
    showTotals(overview, model);
    showShadow(
      domain,
      overview.outcomes.filter(({ enforced }) => !enforced),
      examples,
    );
    showReasons(overview);
    showCategories(overview);
    update(
      $("next-steps"),
      nextSteps(domain, model, overview).map((step) => html("li", {}, ...step)),
    );
  };
}

async function shadowExamples({ domain, since, outcomes }) {
  const actions = Object.keys(GATED).filter((action) =>
    outcomes.some((each) => each.action === action && !each.enforced),
  );
  const paths = actions.map(
    (action) => `decisions?${new URLSearchParams({ domain, since, action, enforced: false, limit: EXAMPLES })}`,
  );
  return (await Promise.all(paths.map((path) => call("GET", path)))).flatMap(({ decisions }) => decisions);
}

function showTotals({ domain, replies, outcomes }, model) {
  const total = replies[domain];
  const elsewhere = Object.entries(replies).filter(([name, number]) => number && name !== domain);
  const others = elsewhere.map(([name, number]) => `${count(number)} in ${name}`).join(", ");
  tell($("summary"), `${counted(total, "reply", "replies")} in ${domain}${others && `, and ${others}`}.`);
  const share = (name, number, meaning) =>
    figure(name, count(number), `${percent(number / total)} of replies`, meaning);
  const enforced = (action) => sum(outcomes.filter((each) => each.enforced && each.action === action));
  update(
    $("totals"),
    total
      ? [
          share("Hedged", enforced("hedge"), "Sent with a warning that they may be wrong."),
          share("Withheld", enforced("withhold"), 'Replaced by "I don\'t know".'),
          share("Refused", enforced("refuse"), "Stopped as harmful."),
          share(
            "Passed",
            sum(outcomes.filter((each) => !each.enforced || each.action === "pass")),
            "Sent as the model wrote them.",
          ),
          share(
            "Checked for accuracy",
            sum(outcomes, "checked"),
            "The rest were watched only for harm, and may be wrong with no warning.",
          ),
          share(
            "Someone at risk",
            sum(outcomes, "crises"),
            "A life or someone's safety may have been at risk. These get a pointer to help.",
          ),
        ]
      : [],
  );
  $("first-request").hidden = total > 0 || !model;
  const body = { model: `${model}@${domain}`, messages: [{ role: "user", content: "Who wrote Middlemarch?" }] };
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`,
    url = new URL("v1/chat/completions", location.href).href;
  tell(
    $("example-request"),
    `curl ${quoted(url)} -H 'Content-Type: application/json' \\\n  -d ${quoted(JSON.stringify(body))}`,
  );
}

function showShadow({ name, shadow }, outcomes, examples) {
  $("shadow-report").hidden = !shadow;
  const total = sum(outcomes);
  const shares = Object.entries(GATED).map(([action, done]) => {
    const number = sum(outcomes.filter((each) => each.action === action));
    return `${count(number)} (${percent(number / total)}) ${done}`;
  });
  const found = `Of ${counted(total, "reply", "replies")}, it would have had ${new Intl.ListFormat("en").format(shares)}.`;
  tell($("shadow-shares"), total ? found : "It has seen no replies in this period, so there is nothing to go by yet.");
  update(
    $("shadow-examples"),
    examples.map((decision) => decisionEntry(decision)),
  );
  tell($("shadow-step"), `domains:\n  ${name}:\n    shadow: false`);
}

function showReasons({ domain, replies, outcomes }) {
  const alike = Object.groupBy(outcomes, ({ action, reason, enforced }) => `${action} ${reason} ${enforced}`);
  const entries = Object.entries(alike).toSorted(([, one], [, other]) => sum(other) - sum(one));
  $("reasons-card").hidden = !entries.length;
  update(
    $("reasons"),
    entries.map(([key, group]) => {
      const [{ action, reason, enforced }] = group;
      return html(
        "li",
        {},
        html(
          "div",
          { class: "row" },
          html("span", { class: "amount" }, `${count(sum(group))} (${percent(sum(group) / replies[domain])})`),
          verdictBadge({ action, reason, enforced }),
          html("span", { class: "grow" }, outcome({ action, reason, enforced })),
          button("Show these", () => findDecisions({ action, reason, enforced, since }), { "data-key": key }),
        ),
      );
    }),
  );
}

$("hours").addEventListener("change", refresh);
