// Signs in, picks the domain and the model, and keeps the panels up to date.

import { call, token } from "./api.js";
import { forgetDecisions, loadDecisions } from "./decisions.js";
import { discard, loadDial } from "./dial.js";
import { $, html, tell, update } from "./dom.js";
import { loadHistory } from "./history.js";
import { loadOverview } from "./overview.js";
import { clearPlayground } from "./playground.js";
import { go, onRefresh, refresh, view } from "./view.js";

// Each loader reads what its panel needs, and returns a function that draws it.
const VIEWS = { overview: [loadOverview], decisions: [loadDecisions], tune: [loadDial, loadHistory] };
const STORE_DOWN = "The store is down. Chat goes on, but past decisions cannot be shown, and nothing can be saved.";
const POLL_MS = 3000;

let wanted = { domain: null, view: "overview" };

function setSignedIn(isIn) {
  for (const node of document.querySelectorAll("[data-signed-in]")) node.hidden = !isIn;
  $("sign-in").hidden = isIn;
  if (!isIn) $("token").focus();
}

function signOut() {
  token.forget();
  view.domain = null;
  setSignedIn(false);
}

function showChoices(domains, models) {
  const tab = ({ name }) =>
    html("label", {}, html("input", { type: "radio", name: "domain", value: name, "data-key": name }), name);
  update($("domains"), domains.map(tab));
  for (const input of $("domains").elements) input.checked = input.value === view.domain.name;
  for (const input of $("views").elements) input.checked = input.value === view.name;
  for (const node of document.querySelectorAll("[data-view]")) node.hidden = node.dataset.view !== view.name;
  update(
    $("model"),
    models.map((model) => html("option", {}, model)),
  );
  $("model").value = view.model;
  $("model").hidden = !models.length;
}

async function load() {
  const asked = wanted,
    { domains, models, store } = await call("GET", "domains");
  const domain = domains.find((other) => other.name === asked.domain) ?? domains[0];
  const model = models.includes(view.model) ? view.model : models[0],
    isNew = domain.name !== view.domain?.name;
  if (isNew) [discard, forgetDecisions, clearPlayground].forEach((reset) => reset());
  const panels = await Promise.allSettled(VIEWS[asked.view].map((loader) => loader(domain, model, store.up)));
  if (asked !== wanted || !token.get()) return;

  if (isNew) discard();
  Object.assign(view, { name: asked.view, domain, model });
  setSignedIn(true);
  showChoices(domains, models);
  for (const { value: draw } of panels) draw?.();
  const failure = panels.find(({ reason }) => reason)?.reason;
  showTrouble(store.up ? failure?.message : STORE_DOWN, Boolean(failure));
}

/** Figures that could not be read again are hidden, so that none passes for current. */
function showTrouble(message, isStale) {
  tell($("trouble"), message);
  $("panels").classList.toggle("stale", isStale);
  if (isStale) tell($("health"), "Flinch's state is not known");
}

onRefresh(async () => {
  if (!token.get()) return;
  try {
    await load();
  } catch (error) {
    if (error.status === 401) signOut();
    const hidden = view.domain ? " Its figures are hidden until it does." : "";
    showTrouble(
      error.status === 401 ? "That is not the admin token." : error.message + (error.status ? "" : hidden),
      true,
    );
  }
});

/** On a terminal the gateway prints a link with the token after the #, which browsers do not send. It is taken off. */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token")) token.set(given.get("token"));
  given.delete("token");
  history.replaceState(null, "", given.size ? `#${given}` : location.pathname);
  wanted = {
    domain: given.get("domain"),
    view: Object.hasOwn(VIEWS, given.get("view")) ? given.get("view") : "overview",
  };
  if (!token.get()) setSignedIn(false);
  refresh();
}

async function poll() {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (!document.hidden) await refresh();
  poll();
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set($("token").value.trim());
  $("sign-in").reset();
  refresh();
});
$("sign-out").addEventListener("click", () => {
  token.forget();
  location.reload(); // which also drops the replies on the page
});
for (const id of ["views", "domains"])
  $(id).addEventListener("change", ({ target }) => go({ [target.name]: target.value }));
$("model").addEventListener("change", ({ target }) => {
  view.model = target.value;
  refresh();
});
addEventListener("hashchange", readAddress);
readAddress();
poll();
