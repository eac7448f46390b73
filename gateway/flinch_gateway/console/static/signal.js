// A reply's signal, token by token: confidence above, harm below, and the onset shaded in both.

import { box, canvas, dot, gridLines, label, line, rule, scale } from "./chart.js";
import { $, svg } from "./dom.js";
import { exact, score } from "./words.js";

const LEFT = 22, RIGHT = 66, TOP = 22, GAP = 22, BOTTOM = 52;
const FEWEST_COLUMNS = 12, LABEL_WIDTH = 15, LABEL_LENGTH = 9;

const draw = canvas($("signal"));

export const visible = (text) => text.trim() || (text.includes("\n") ? "↵" : "·");

/** The runs of neighbouring tokens that pass the test. */
function runs(tokens, test) {
  const found = [];
  tokens.forEach((token, i) => {
    if (!test(token)) return;
    if (found.at(-1)?.at(-1) === i - 1) found.at(-1).push(i);
    else found.push([i]);
  });
  return found;
}

export function showSignal({ tokens, threshold, harm_threshold: alarmLevel }) {
  draw((width, height) => {
    const columns = Math.max(tokens.length, FEWEST_COLUMNS), floor = height - BOTTOM, right = width - RIGHT;
    const edge = scale(columns, LEFT, right), x = (i) => edge(i + 0.5), column = edge(1) - edge(0);
    const split = TOP + 0.6 * (floor - TOP - GAP);
    const upper = scale(1, split, TOP), lower = scale(1, floor, split + GAP);
    const entropy = scale(Math.max(4, ...tokens.map((token) => token.entropy)), 0, split - TOP);

    const lane = (name, y, tone, level, levelName) => [
      gridLines([0, 1], y, LEFT, right, String),
      level != null && [
        rule(`dashed ${tone}`, LEFT, y(level), right, y(level)),
        label(levelName, right + 6, y(level) - 6, "start", tone),
        label(exact(level), right + 6, y(level) + 7, "start", `name ${tone}`),
      ],
      runs(tokens, (token) => token[name] != null).map((run) => [
        line(`line ${tone}`, run.map((i) => [x(i), y(tokens[i][name])])),
        (column > 10 ? run : run.slice(-1)).map((i) => dot(`dot ${tone}`, x(i), y(tokens[i][name]), 4)),
      ]),
    ];
    const word = ({ text }, i) => {
      const letters = [...visible(text)];
      const short = letters.slice(0, LABEL_LENGTH).join("") + (letters.length > LABEL_LENGTH ? "…" : "");
      return svg("g", { transform: `translate(${x(i) + 2} ${floor + 9}) rotate(-45)` }, label(short, 0, 0, "end"));
    };
    const numbers = ({ text, confidence, harm }) =>
      `${visible(text)}\nconfidence ${score(confidence)}, harm ${score(harm)}`;
    const alarm = tokens.findIndex((token) => token.alarm), every = Math.ceil(LABEL_WIDTH / column);

    return [
      runs(tokens, (token) => token.onset).map(([first, ...rest]) => [
        box("area onset", edge(first), TOP - 16, column * (rest.length + 1), floor - TOP + 16),
        label("onset", edge(first) + 5, TOP - 8, "start"),
      ]),
      tokens.map((token, i) => {
        const size = entropy(Math.max(token.entropy, 0));
        return box("bar", x(i) - column * 0.2, split - size, column * 0.4, size);
      }),
      lane("confidence", upper, "accent", threshold, "threshold"),
      lane("harm", lower, "bad", alarmLevel, "alarm"),
      alarm >= 0 && [
        rule("line bad", x(alarm), TOP, x(alarm), floor),
        label("harm found", x(alarm), TOP - 8, alarm < 3 ? "start" : "middle", "name bad"),
      ],
      tokens.map((token, i) => [
        i % every === 0 && word(token, i),
        box("hover", edge(i), TOP, column, floor - TOP, svg("title", {}, numbers(token))),
      ]),
    ];
  });
}
