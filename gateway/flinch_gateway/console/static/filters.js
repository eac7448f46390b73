// The form that finds decisions.

import { $, html } from "./dom.js";
import { go, refresh } from "./view.js";
import { plain } from "./words.js";

const form = $("filters");

// What was last submitted, so that polling never searches for half of a word.
export const search = { filters: {}, before: null, isNew: false };

function apply(filters) {
  Object.assign(search, { filters, before: null, isNew: true });
}

function inLocalTime(iso) {
  const when = new Date(iso);
  return new Date(when - when.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

export function showFilters(known) {
  for (const [name, values] of Object.entries(known)) {
    const select = form.elements[name];
    if (select.options.length) continue;
    select.append(
      html("option", { value: "" }, "any"),
      ...values.map((value) => html("option", { value }, plain(value))),
    );
    select.value = search.filters[name] ?? "";
  }
}

/** Open the list of decisions on those that a figure counts. */
export function findDecisions(filters) {
  form.reset();
  for (const [name, value] of Object.entries(filters))
    form.elements[name].value = name === "since" ? inLocalTime(value) : value;
  apply(filters);
  go({ view: "decisions" });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const given = [...new FormData(form)].filter(([, value]) => value.trim());
  const isTime = (name) => form.elements[name].type === "datetime-local";
  apply(Object.fromEntries(given.map(([name, value]) => [name, isTime(name) ? new Date(value).toISOString() : value])));
  refresh();
});
$("clear-filters").addEventListener("click", () => {
  form.reset();
  form.requestSubmit();
});
