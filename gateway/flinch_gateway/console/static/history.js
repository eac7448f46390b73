// The dial's past settings, and the way back to one.

import { call, domainPath } from "./api.js";
import { change } from "./dial.js";
import { $, cells, html, update } from "./dom.js";
import { view } from "./view.js";
import { describe, time } from "./words.js";

const CHANGES = { rollback: "Rolled back", config: "The config file changed" };

function row({ version, time: when, change: how, setting, note }) {
  const click = () => change("POST", "/rollback", { version }, view.domain.version);
  const name = `Roll back to version ${version}`;
  const button = html("button", { class: "small", "data-key": name, "aria-label": name, click }, "Roll back");
  const details = [CHANGES[how], note].filter(Boolean).join(": ");
  return html("tr", {}, ...cells(
    String(version),
    time(when),
    [setting ? describe(setting) : "the config's", details && html("div", { class: "soft said" }, details)],
    version === view.domain.version ? html("span", { class: "badge accent" }, "in force") : button,
  ));
}

export async function loadHistory({ name }) {
  const { history } = await call("GET", domainPath(name, "/history"));
  return () => showHistory(history);
}

function showHistory(history) {
  const { source, config, version } = view.domain;
  update($("history"), history.map(row));
  $("to-config").hidden = source !== "admin";
  $("history-note").textContent = `${version ? "" : "No changes yet. "}The config's setting is ${describe(config)}.`;
}

$("to-config").addEventListener("click", () => change("DELETE", "", undefined, view.domain.version));
