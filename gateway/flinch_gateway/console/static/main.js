// Signs in, picks the domain and the model, and keeps the panels up to date.

import { call, domainPath, token } from "./api.js";
import { decisionsPath, forgetDecisions, showDecisions } from "./decisions.js";
import { discard, previewedCalibration, showDial } from "./dial.js";
import { $, html, tell, update } from "./dom.js";
import { showHistory } from "./history.js";
import { clearPlayground } from "./playground.js";
import { onRefresh, refresh, view } from "./view.js";

const POLL_MS = 3000;

let wanted = null;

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
  update($("model"), models.map((model) => html("option", {}, model)));
  $("model").value = view.model;
  $("model").hidden = !models.length;
}

async function load() {
  const name = wanted, { domains, models, store } = await call("GET", "domains");
  const domain = domains.find((other) => other.name === name) ?? domains[0];
  const isNew = domain.name !== view.domain?.name;
  if (isNew) [discard, forgetDecisions, clearPlayground].forEach((reset) => reset());
  const calibration = previewedCalibration();
  const paths = [
    domainPath(domain.name, calibration ? `/curve?calibration=${calibration}` : "/curve"),
    domainPath(domain.name, "/history"),
    decisionsPath(domain.name),
  ];
  // Each panel does without its own data, so that the rest still work while the store is down.
  const [curve, history, decisions] = await Promise.allSettled(paths.map((path) => call("GET", path)));
  if (name !== wanted || !token.get()) return;

  if (isNew) discard();
  view.domain = domain;
  view.model = models.includes(view.model) ? view.model : models[0];
  view.curve = curve.value?.models.find(({ model }) => model === view.model);
  view.curveProblem = store.up ? curve.reason?.message : null;
  setSignedIn(true);
  showChoices(domains, models);
  showDial();
  showHistory(history.value?.history ?? []);
  showDecisions(decisions.value ?? { decisions: [], failed: true });
  const storeDown = "The store is down. Chat goes on, but settings and labels cannot be saved.";
  tell($("trouble"), store.up ? (history.reason ?? decisions.reason)?.message : storeDown);
}

onRefresh(async () => {
  if (!token.get()) return;
  try {
    await load();
  } catch (error) {
    if (error.status === 401) signOut();
    const stale = view.domain ? " What is shown may be out of date." : "";
    tell($("trouble"), error.status === 401 ? "That is not the admin token." : error.message + stale);
  }
});

/** On a terminal the gateway prints a link with the token after the #, which browsers do not send. It is taken off. */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has("token")) token.set(given.get("token"));
  choose(given.get("domain") ?? wanted);
  if (!token.get()) setSignedIn(false);
}

function choose(domain) {
  wanted = domain;
  history.replaceState(null, "", domain ? `#${new URLSearchParams({ domain })}` : location.pathname);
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
$("domains").addEventListener("change", ({ target }) => choose(target.value));
$("model").addEventListener("change", ({ target }) => {
  view.model = target.value;
  refresh();
});
addEventListener("hashchange", readAddress);
readAddress();
poll();
