// Refusals by category, each beside the control for its harm threshold.

import { call, domainPath, download } from "./api.js";
import { $, button, html, tell, update } from "./dom.js";
import { findDecisions } from "./filters.js";
import { refresh, view } from "./view.js";
import { count, counted, percent, plain } from "./words.js";

let since; // the start of the period shown

async function report(action) {
  try {
    tell($("category-outcome"), await action(), "good");
  } catch (error) {
    tell($("category-outcome"), error.message, "bad");
  }
  await refresh();
}

const change = (method, category, version, json) =>
  report(async () => {
    const { threshold } = await call(method, domainPath(view.domain.name, `/categories/${category}`), {
      json,
      version,
    });
    return `The threshold for ${plain(category)} in ${view.domain.name} is now ${threshold}.`;
  });

function control({ category, threshold, version, source }) {
  const name = plain(category);
  const input = html("input", {
    type: "text",
    size: 4,
    value: threshold,
    required: "",
    "aria-label": `Threshold for ${name}`,
  });
  const submit = (event) => {
    event.preventDefault();
    const text = input.value.trim().toLowerCase(),
      threshold = text === "off" ? text : Number(text.replace(",", "."));
    if (threshold !== "off" && !(threshold > 0 && threshold < 1)) {
      return tell($("category-outcome"), "A threshold is a number above 0 and below 1, or off.", "bad");
    }
    apply.focus();
    event.target.reset();
    change("PUT", category, version, { threshold });
  };
  const toConfig = source === "admin" && button("Use the config's", () => change("DELETE", category, version));
  const apply = html("button", { class: "small", "aria-label": `Apply to ${name}`, "data-key": category }, "Apply");
  return html(
    "form",
    { class: "row", "data-version": `${view.domain.name} ${version}`, submit },
    toConfig,
    input,
    apply,
  );
}

function counts({ category, refusals, reviewed, mistaken, mistaken_rate: rate }) {
  const rated = reviewed
    ? `${percent(rate)} mistaken (${count(mistaken)} of ${count(reviewed)} reviewed)`
    : "none reviewed";
  const find = () => findDecisions({ action: "refuse", ...(category && { category }), since });
  return html(
    "span",
    { class: "grow" },
    refusals ? `${counted(refusals, "refusal")}, ${rated} ` : "No refusals",
    refusals && button("Review", find, { "data-key": `review ${category}` }),
  );
}

export function showCategories(overview) {
  const { categories, uncategorised, names_categories: isNamed } = overview;
  since = overview.since;
  tell(
    $("categories-note"),
    isNamed
      ? ""
      : "This model's bundle cannot tell one sort of harm from another, so harm_threshold in the config covers them all.",
  );
  const shown = [
    ...categories.filter(({ refusals }) => isNamed || refusals),
    ...(uncategorised.refusals ? [uncategorised] : []),
  ];
  // Redrawing would wipe a threshold that is being typed.
  if (
    document.activeElement.matches("#categories input") &&
    document.activeElement.value !== document.activeElement.defaultValue
  )
    return;
  update(
    $("categories"),
    shown.map((each) =>
      html(
        "li",
        {},
        html(
          "div",
          { class: "row" },
          html("span", { class: "amount" }, plain(each.category ?? "not known")),
          counts(each),
          each.category && control(each),
        ),
      ),
    ),
  );
}

$("mistaken-export").addEventListener("click", () =>
  report(async () => {
    const domain = view.domain.name,
      file = await download(`refusals?${new URLSearchParams({ domain })}`, `mistaken-${domain}.jsonl`);
    if (!file.size)
      throw new Error(
        "The file is empty. It holds only refusals that you marked Mistaken, in a domain with keep_text: true.",
      );
    return "Give this file to flinch probe train as --harmless.";
  }),
);
