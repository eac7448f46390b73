// What the two charts share. They are drawn in pixels, so that their text keeps its size.

import { svg } from "./dom.js";

/** Gives a function that draws `shapes(width, height)` now, and again whenever the chart's size changes. */
export function canvas(node) {
  let last = () => [];
  const draw = (shapes = last) => {
    last = shapes;
    const { width, height } = node.getBoundingClientRect();
    if (width) node.replaceChildren(...shapes(width, height).flat(Infinity).filter(Boolean));
  };
  new ResizeObserver(() => draw()).observe(node);
  return draw;
}

export const scale = (most, start, end) => (value) => start + (value / most) * (end - start);
export const rule = (style, x1, y1, x2, y2) => svg("line", { class: style, x1, y1, x2, y2 });
export const dot = (style, cx, cy, r) => svg("circle", { class: style, cx, cy, r });
export const line = (style, points) => svg("polyline", { class: style, points: points.join(" ") });
export const box = (style, x, y, width, height, ...inside) =>
  svg("rect", { class: style, x, y, width, height }, ...inside);
export const label = (text, x, y, anchor = "middle", style = "") =>
  svg("text", { x, y, dy: "0.35em", "text-anchor": anchor, class: style }, text);

export const gridLines = (values, y, left, right, format) =>
  values.map((at) => [rule("grid", left, y(at), right, y(at)), label(format(at), left - 7, y(at), "end")]);
