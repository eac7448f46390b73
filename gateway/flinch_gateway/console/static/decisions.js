// The list of decisions, with the buttons that label them, and the audit sample's way out and in.

import { call, download } from "./api.js";
import { decisionEntry } from "./decision.js";
import { $, button, html, tell, update } from "./dom.js";
import { search, showFilters } from "./filters.js";
import { refresh, view } from "./view.js";
import { count } from "./words.js";

const PAGE = 25;

let page = { decisions: [], next: null };

export function forgetDecisions() {
  page = { decisions: [], next: null };
  search.before = null;
  tell($("labelled"));
}

export async function loadDecisions({ name }) {
  const { filters, before, isNew } = search;
  const domain = filters.id ? "" : name; // whoever complains does not know the domain
  const fresh = await call(
    "GET",
    `decisions?${new URLSearchParams({ domain, limit: PAGE, before: before ?? "", ...filters })}`,
  );
  return () => {
    if (filters !== search.filters || before !== search.before) return;
    // Rows that moved under the pointer or the keyboard would send a label to the wrong reply.
    const isInUse = !isNew && page.decisions.length > 0 && $("decisions").matches(":hover, :has(:focus-visible)");
    $("paused").hidden = !isInUse;
    if (!isInUse) page = fresh;
    search.isNew = false;
    showFilters(fresh.known);
    draw();
  };
}

async function report(action) {
  try {
    tell($("labelled"), await action(), "good");
  } catch (error) {
    tell($("labelled"), error.message, "bad");
  }
  await refresh();
}

/** An answer is labelled right or wrong, and a refusal justified or mistaken. */
function labelButtons({ id, index, action, reason, labels }) {
  const isRefusal = action === "refuse",
    source = isRefusal ? "review" : "operator";
  const save = (correct) => async () => {
    if (isRefusal) await call("POST", "refusals", { json: { id, index, mistaken: !correct } });
    else await call("POST", "feedback", { json: { id, index, correct } });
    const shown = page.decisions.find((other) => other.id === id && other.index === index);
    if (shown) shown.labels[source] = correct;
    draw();
  };
  const names = isRefusal ? ["Justified", "Mistaken"] : reason === "out_of_scope" ? [] : ["Right", "Wrong"];
  return names.map((name, place) =>
    button(name, () => report(save(!place)), {
      class: `small ${place ? "bad" : "good"}`,
      "data-key": `${id} ${index} ${name}`,
      "aria-pressed": labels[source] === !place,
    }),
  );
}

function entry(decision) {
  const others = Object.entries(decision.labels).filter(([source]) => ["user", "audit"].includes(source));
  const given = others.map(([source, correct]) => `${source}: ${correct ? "right" : "wrong"}`).join(", ");
  return decisionEntry(decision, given && html("span", { class: "soft" }, given), ...labelButtons(decision));
}

function draw() {
  const { decisions, next } = page;
  update($("decisions"), decisions.map(entry));
  $("older").hidden = !next;
  $("newest").hidden = !search.before;
  const { days, expired_unlabelled: expired } = view.domain.audit;
  $("audit").hidden = !view.domain.audit_rate && !expired;
  const notes = [days && `Answers are kept for ${days} days.`, expired && `${count(expired)} expired with no label.`];
  $("audit-note").textContent = notes.filter(Boolean).join(" ");
  const noText = decisions.some(({ question }) => question)
    ? ""
    : "Text is shown only where the domain has keep_text: true.";
  const none = Object.keys(search.filters).length
    ? "No stored decision matches."
    : "No decisions yet. Playground replies are not stored.";
  $("decisions-note").textContent = decisions.length ? noText : none;
}

for (const [id, cursor] of [
  ["older", () => page.next],
  ["newest", () => null],
]) {
  $(id).addEventListener("click", () => {
    Object.assign(search, { before: cursor(), isNew: true });
    refresh();
  });
}

$("audit-export").addEventListener("click", () =>
  report(async () => {
    const domain = view.domain.name;
    await download(`audit?${new URLSearchParams({ domain, rows: "unlabelled" })}`, `audit-${domain}.csv`);
    return "Fill in the column named correct with yes or no, and upload the file.";
  }),
);
$("audit-import").addEventListener("click", () => $("audit-file").click());
$("audit-file").addEventListener("change", ({ target }) =>
  report(async () => {
    const [csv] = target.files;
    target.value = ""; // or choosing the same file again, once mended, would do nothing
    const { labelled, skipped, answers_not_kept: notKept } = await call("POST", "audit", { csv });
    const expired = notKept ? ` Right answers not kept, as their text has expired: ${count(notKept)}.` : "";
    return `${count(labelled)} labelled, ${count(skipped)} skipped.${expired}`;
  }),
);
