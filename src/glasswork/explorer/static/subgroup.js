// What sets the selected rows apart in the data.

import { channel } from "./api.js";
import { clipped, empty, fill, find, html } from "./dom.js";
import { percent } from "./format.js";
import { INK, histograms, key, stretched, tickStrip } from "./plot.js";
import { hasSelection, known, selection, state } from "./state.js";
import { prediction } from "./verdict.js";

const panel = find("#subgroup");
const COLOURS = [INK, "#c3cad3"];
const [found, prompt] = [
  html("div"),
  empty("Select rows on an axis, or choose a strategy, to see how they differ from the rest."),
];

const load = channel("subgroup", panel, ({ count, rule, predictions, differences }) => {
  if (!rule)
    return fill(
      found,
      empty(count ? "Every row is selected, so there is nothing to compare with." : "No row is selected."),
    );
  const [mine, theirs] = predictions.map((mean) => (known.about.classifier ? percent(mean) : prediction(mean)));
  fill(
    found,
    html("p", { class: "rule" }, rule.text),
    html(
      "p",
      { class: "note" },
      `This holds for ${percent(rule.recall)} of the selected rows, and ${percent(rule.precision)} of the rows that it holds for are selected. `,
      `Their mean prediction is ${mine}, against ${theirs}.`,
    ),
    html("div", { class: "differences" }, differences.map(difference)),
    !differences.length && empty("No single column differs by more than chance."),
    differences.length > 0 &&
      html("div", { class: "legend" }, key("box", "Selected", COLOURS[0]), key("box", "The rest", COLOURS[1])),
  );
});

function difference(axis) {
  const [mine, theirs] = axis.shares.map((shares) => shares.at(-1));
  const unplaced =
    Math.abs(mine - theirs) > 0.05 &&
    `${axis.levels ? "other" : "missing"}: ${percent(mine)} against ${percent(theirs)}`;
  return html(
    "figure",
    {},
    html(
      "figcaption",
      { class: "line spread" },
      clipped(axis.name, "b"),
      unplaced && html("span", { class: "note" }, unplaced),
    ),
    stretched(`${axis.name} among the selected rows and the rest`, histograms(axis.shares, COLOURS)),
    tickStrip(axis, 180),
  );
}

export function render(lines) {
  const ready = hasSelection() && lines.done > 0 && (state.strategy === null || lines.labels !== null);
  [found.hidden, prompt.hidden] = [!ready, ready];
  // While lines still arrive, ask again only when their number has doubled, or every answer would be overtaken.
  const arrived = lines.done === lines.total ? lines.done : 2 ** Math.floor(Math.log2(lines.done));
  if (ready) load({ ...lines.request, ...selection(), upto: state.strategy === null ? arrived : lines.labels.length });
}

fill(find(".content", panel), found, prompt);
