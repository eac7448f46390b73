// Confident-wrong against gate rate, with a handle that can be dragged along it.

import { canvas, dot, gridLines, label, line, rule, scale } from "./chart.js";
import { $, svg } from "./dom.js";
import { inPercent, score } from "./words.js";

const LEFT = 40, RIGHT = 16, TOP = 14, BOTTOM = 36;
const FEWEST_PASSED = 20; // below that, the share of them that is wrong is mostly noise

const node = $("curve");
const draw = canvas(node);
let shown = [];

export function showCurve({ points, chosen, inForce, target, absent }) {
  shown = points;
  draw((width, height) => {
    if (!points.length) return [label(absent, width / 2, height / 2)];
    const amongPassed = points.filter((point) => point.passed >= FEWEST_PASSED);
    const peak = Math.max(points[0].upper_bound, ...amongPassed.map((point) => point.wrong_among_passed));
    const step = [0.01, 0.02, 0.05, 0.1, 0.2].find((size) => peak <= 5 * size) ?? 0.25;
    const levels = Array.from({ length: Math.ceil(peak / step) + 1 }, (_, i) => i * step);
    const x = scale(1, LEFT, width - RIGHT), y = scale(levels.at(-1), height - BOTTOM, TOP);
    const at = (point, figure = "confident_wrong") => [x(point.gate_rate), y(point[figure])];
    const curve = points.map((point) => at(point));
    const tick = (share) => `${inPercent(share)}%`;
    const named = (point, text, style, dy) => {
      const [left, top] = at(point), flips = dy > 0 ? point.gate_rate > 0.15 : point.gate_rate > 0.85;
      const isLow = top + dy > y(0) - 6;
      return label(text, left + (flips ? -12 : 12), top + (isLow ? -dy : dy), flips ? "end" : "start", style);
    };
    return [
      gridLines(levels, y, x(0), x(1), tick),
      [0, 0.2, 0.4, 0.6, 0.8, 1].map((share) => label(tick(share), x(share), y(0) + 13)),
      label("Gate rate, among scored answers", x(0.5), height - 5),
      svg("polygon", { class: "area accent", points: [[curve[0][0], y(0)], ...curve].join(" ") }),
      target != null && target <= levels.at(-1) && [
        rule("dashed good", x(0), y(target), x(1), y(target)),
        label("target", x(0) + 6, y(target) - 9, "start", "name good"),
      ],
      line("line warn", amongPassed.map((point) => at(point, "wrong_among_passed"))),
      line("dashed accent", points.map((point) => at(point, "upper_bound"))),
      line("line accent", curve),
      inForce && [dot("ring", ...at(inForce), 4), named(inForce, "in force", "name", 12)],
      chosen && [
        rule("dashed", x(chosen.gate_rate), TOP, x(chosen.gate_rate), y(0)),
        chosen.passed >= FEWEST_PASSED && dot("dot warn", ...at(chosen, "wrong_among_passed"), 5),
        dot("dot accent", ...at(chosen), 8),
        label(score(chosen.threshold), x(chosen.gate_rate), TOP - 7, "middle", "name accent"),
      ],
    ];
  });
}

export function onDrag(choose) {
  const follow = (event) => {
    if (!shown.length || !node.hasPointerCapture(event.pointerId)) return;
    const { left, width } = node.getBoundingClientRect();
    const distance = (point) => Math.abs(point.gate_rate - (event.clientX - left - LEFT) / (width - LEFT - RIGHT));
    choose(shown.reduce((best, point) => (distance(point) < distance(best) ? point : best)).threshold);
  };
  node.addEventListener("pointermove", follow);
  node.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    node.setPointerCapture(event.pointerId);
    follow(event);
  });
}
