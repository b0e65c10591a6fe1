// Local rules as a flow diagram: each band starts as the whole region around the row, and narrows at each condition.

import { channel } from "./api.js";
import { fill, find, html, svg } from "./dom.js";
import { percent } from "./format.js";
import { key, stretched } from "./plot.js";
import { state, theCase } from "./state.js";

const panel = find("#rules");
const [AGREES, DIFFERS] = ["#52606d", "#d5dae0"];

const load = channel("rules", panel, ({ summary, base, rules }) => {
  const steps = 1 + Math.max(2, ...rules.map((rule) => rule.flow.length));
  fill(
    find(".content", panel),
    html("p", { class: "note" }, summary),
    rules.map((rule, rank) => lane(rule, rank, base, steps)),
    rules.length > 0 &&
      html(
        "div",
        { class: "legend" },
        key("box", "The model decides as for this row", AGREES),
        key("box", "It decides otherwise", DIFFERS),
      ),
  );
});

function lane(rule, rank, base, steps) {
  const flow = [[1, base], ...rule.flow];
  const titles = [
    `Rule ${rank + 1} · importance ${percent(rule.importance)}`,
    ...rule.conditions.map((text, at) => `${at ? "and" : "if"} ${text}`),
  ];
  const labels = flow.map(([coverage, precision], at) =>
    html(
      "div",
      {},
      html("b", { title: titles[at] }, titles[at]),
      html("span", { class: "note" }, `${percent(coverage)} of the region, ${percent(precision)} agree`),
    ),
  );
  const real =
    rule.data_precision === null
      ? "No real row passes it."
      : `On real rows it covers ${percent(rule.data_coverage, 1)}, with precision ${percent(rule.data_precision)}.`;
  return html(
    "div",
    { class: "lane" },
    html("div", { class: "steps", style: { gridTemplateColumns: `repeat(${steps}, minmax(0, 1fr))` } }, labels),
    stretched(
      rule.rule,
      band(
        flow.map(([coverage]) => coverage),
        steps,
        DIFFERS,
      ),
      band(
        flow.map(([coverage, precision]) => coverage * precision),
        steps,
        AGREES,
      ),
    ),
    html(
      "p",
      { class: "note" },
      `Precision ${percent(rule.precision, 1)} (${percent(rule.low, 1)} to ${percent(rule.high, 1)}) on fresh samples. ${real}`,
    ),
  );
}

function band(shares, steps, colour) {
  const [width, height] = [100 / steps, (share) => 100 - 100 * share];
  const outline = shares.map((share, at) => {
    const [x, y] = [at * width, height(share)];
    const bend = x - 0.2 * width;
    return `${at ? `C${bend},${height(shares[at - 1])} ${bend},${y} ${x},${y}` : `M0,${y}`}H${x + 0.6 * width}`;
  });
  return svg("path", { d: `${outline.join("")}V100H0Z`, fill: colour });
}

export function render() {
  load({ ...theCase(), threshold: state.threshold });
}
