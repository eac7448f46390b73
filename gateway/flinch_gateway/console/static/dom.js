// Elements are built from nodes and strings alone, so no text is ever read as markup.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const cells = (...contents) => contents.map((content) => html("td", {}, ...[content].flat()));

/** Replace a node's children if they differ, and give the focus back to the one with the same `data-key`. */
export function update(node, children) {
  const old = node.children;
  if (old.length === children.length && children.every((child, i) => child.isEqualNode(old[i]))) return;
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** A screen reader reads a notice out each time that it is set, so one that has not changed is left alone. */
export function tell(node, text = "", tone = null) {
  if (node.textContent !== text) node.textContent = text;
  if (tone) node.className = `notice ${tone}`;
}

export const button = (label, click, attributes = {}) =>
  html("button", { type: "button", class: "small", "data-key": label, click, ...attributes }, label);

export const figure = (name, value, detail, meaning) =>
  html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", { class: "soft" }, detail),
    html("dd", { class: "soft" }, meaning));

/** The text with its doubtful spans marked. Their offsets count code points, as JavaScript's strings do not. */
export function underlined(text, spans) {
  const characters = [...text], parts = [];
  let at = 0;
  for (const { start, end, confidence } of spans ?? []) {
    const title = `Confidence ${confidence.toFixed(2)}`;
    parts.push(characters.slice(at, start).join(""), html("mark", { title }, characters.slice(start, end).join("")));
    at = end;
  }
  return [...parts, characters.slice(at).join("")];
}

// The first click of two may move the page, and the second would then press a button that nobody chose.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
