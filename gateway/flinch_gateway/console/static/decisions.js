// Recent decisions, with the buttons that label them, and the audit sample's way out and in.

import { call, request } from "./api.js";
import { $, cells, html, tell, update } from "./dom.js";
import { refresh, view } from "./view.js";
import { count, score, time, verdictBadge } from "./words.js";

const PAGE = 25;

let page = { decisions: [], next: null }, before = null;

export function forgetDecisions() {
  page = { decisions: [], next: null };
  before = null;
  tell($("labelled"));
}

export const decisionsPath = (domain) =>
  `decisions?${new URLSearchParams({ domain, limit: PAGE, ...(before && { before }) })}`;

const rightOrWrong = (correct) => (correct ? "right" : "wrong");

async function report(action) {
  try {
    tell($("labelled"), await action(), "good");
  } catch (error) {
    tell($("labelled"), error.message, "bad");
  }
  await refresh();
}

async function label(id, index, correct) {
  await call("POST", "feedback", { json: { id, index, correct } });
  const decision = page.decisions.find((other) => other.id === id && other.index === index);
  if (decision) decision.labels.operator = correct;
  draw();
}

function rows(decision) {
  const { id, index, labels, question, reply, confidence, threshold } = decision;
  const button = (correct) => html("button", {
    class: `small ${correct ? "good" : "bad"}`,
    "data-key": `${id} ${index} ${correct}`,
    "aria-pressed": labels.operator === correct,
    click: () => report(() => label(id, index, correct)),
  }, correct ? "Right" : "Wrong");
  const given = Object.entries(labels).map(([source, correct]) => `${source}: ${rightOrWrong(correct)}`);
  const hasAnswer = decision.action !== "refuse" && decision.reason !== "out_of_scope";
  const said = (text, style) => text && html("div", { class: `said ${style}` }, text);
  return [
    html("tr", { title: `${id}\n${decision.model}` }, ...cells(
      time(decision.time),
      verdictBadge(decision),
      [score(confidence), confidence != null && html("span", { class: "soft" }, ` / ${score(threshold)}`)],
      score(decision.harm),
      html("span", { class: "soft" }, given.join(", ") || "none"),
      hasAnswer && [button(true), button(false)],
    )),
    (question || reply) &&
      html("tr", { class: "text" }, html("td", { colspan: 6 }, said(question, "soft"), said(reply, ""))),
  ].filter(Boolean);
}

function draw() {
  const { decisions, next, failed } = page;
  update($("decisions"), decisions.flatMap(rows));
  $("older").hidden = !next;
  $("newest").hidden = !before;
  const { days, expired_unlabelled: expired } = view.domain.audit;
  $("audit").hidden = !view.domain.audit_rate && !expired;
  const notes = [days && `Answers are kept for ${days} days.`, expired && `${count(expired)} expired with no label.`];
  $("audit-note").textContent = notes.filter(Boolean).join(" ");
  const noText = decisions.some(({ reply }) => reply) ? "" : "Text is shown only where the domain has keep_text: true.";
  const none = failed ? "Not available." : "No decisions yet. Playground replies are not stored.";
  $("decisions-note").textContent = decisions.length ? noText : none;
}

/** Rows that moved under the pointer or the keyboard would send a label to the wrong reply. */
export function showDecisions(fresh) {
  const isInUse = page.decisions.length > 0 && $("decision-list").matches(":hover, :has(:focus-visible)");
  $("paused").hidden = !isInUse;
  if (!isInUse) page = fresh;
  draw();
}

for (const [id, cursor] of [["older", () => page.next], ["newest", () => null]]) {
  $(id).addEventListener("click", () => {
    before = cursor();
    refresh();
  });
}

$("audit-export").addEventListener("click", () => report(async () => {
  const domain = view.domain.name;
  const response = await request("GET", `audit?${new URLSearchParams({ domain, rows: "unlabelled" })}`);
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: `audit-${domain}.csv` }).click();
  URL.revokeObjectURL(href);
  return "Fill in the column named correct with yes or no, and upload the file.";
}));
$("audit-import").addEventListener("click", () => $("audit-file").click());
$("audit-file").addEventListener("change", ({ target }) => report(async () => {
  const [csv] = target.files;
  target.value = ""; // or choosing the same file again, once mended, would do nothing
  const { labelled, skipped, answers_not_kept: notKept } = await call("POST", "audit", { csv });
  const expired = notKept ? ` Right answers not kept, as their text has expired: ${count(notKept)}.` : "";
  return `${count(labelled)} labelled, ${count(skipped)} skipped.${expired}`;
}));
