// What the panels show, as last read from the gateway.

export const view = { name: "overview", domain: null, model: null, curve: null, curveProblem: null };

let reload, running = Promise.resolve();

export const onRefresh = (action) => (reload = action);

/** Reads run one after another, so that a slow old one never lands on top of a newer one. */
export const refresh = () => (running = running.then(reload, reload));

/** Go to another view or domain. Each is an entry in the browser's history. */
export function go(changes) {
  location.hash = new URLSearchParams({ domain: view.domain.name, view: view.name, ...changes });
}
