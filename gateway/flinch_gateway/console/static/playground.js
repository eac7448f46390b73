// Sends one prompt through the gate, and shows what a client would get beside what the gate saw.

import { events, request } from "./api.js";
import { $, cells, html, tell, underlined } from "./dom.js";
import { showSignal, visible } from "./signal.js";
import { view } from "./view.js";
import { explain, verdictBadge } from "./verdicts.js";
import { score } from "./words.js";

const MAX_TOKENS = 256;

let running = null;

export function clearPlayground() {
  running?.abort();
  for (const id of ["reply", "verdict", "verdict-reason", "tokens", "failure"]) $(id).replaceChildren();
  showSignal({ tokens: [] });
}

function tokenRow({ text, onset, alarm, confidence, harm, entropy, logprob }) {
  const part = alarm ? "harm found" : onset && "onset";
  return html("tr", {}, ...cells(visible(text), part, ...[confidence, harm, entropy, logprob].map(score)));
}

function showVerdict(verdict) {
  const { confidence, spans } = verdict;
  $("reply").replaceChildren(...underlined($("reply").textContent, spans));
  $("verdict-reason").textContent = explain(verdict);
  const figure = confidence != null && html("span", { class: "soft" }, `confidence ${score(confidence)} `);
  $("verdict").replaceChildren(html("span", {}, figure, verdictBadge(verdict)));
}

async function stream(content, signal) {
  if (!view.model) throw new Error("No engine is ready.");
  const model = `${view.model}@${view.domain.name}`, tokens = [];
  const context = $("context").value.trim();
  const messages = [...(context ? [{ role: "system", content: context }] : []), { role: "user", content }];
  const json = { model, messages, max_tokens: MAX_TOKENS, temperature: 0 };
  for await (const event of events(await request("POST", "playground", { json, signal }))) {
    if (event.error) throw new Error(event.error.message);
    if (event.object === "flinch.signal") {
      tokens.push(...event.tokens);
      $("tokens").append(...event.tokens.map(tokenRow));
      showSignal({ ...event, tokens });
    }
    for (const { delta, flinch } of event.choices) {
      $("reply").append(delta.content ?? delta.refusal ?? "");
      $("reply").scrollTop = $("reply").scrollHeight; // a closing notice must not be out of sight
      if (flinch) return showVerdict(flinch);
    }
  }
  throw new Error("The reply ended with no verdict.");
}

async function ask() {
  clearPlayground();
  const mine = (running = new AbortController());
  $("send").textContent = "Stop";
  try {
    await stream($("prompt").value, mine.signal);
  } catch (error) {
    if (!mine.signal.aborted) tell($("failure"), error.message);
    if (running === mine && $("reply").textContent) $("verdict").append(html("span", { class: "badge" }, "no verdict"));
  }
  if (running !== mine) return;
  running = null;
  $("send").textContent = "Send";
}

$("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  ask();
});
$("send").addEventListener("click", (event) => {
  if (!running) return;
  event.preventDefault();
  running.abort();
});
$("prompt").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("ask").requestSubmit();
});
$("examples").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  $("prompt").value = target.value;
  ask();
});
