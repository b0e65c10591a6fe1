// The decision: a cut-off to drag, costs to type, and what follows from them.

import { channel } from "./api.js";
import { clipped, empty, fill, find, html, offer, onArrows, onDrag, show, svg } from "./dom.js";
import { count, number, percent } from "./format.js";
import { BLUE, GREY, RED, clamp, extent, percentage, polyline, scale, stretched, ticks } from "./plot.js";
import { known, output, state, subject, threshold, update } from "./state.js";

const [scores, cut] = [find("#scores"), find("#cut")];
const control = (name) => find(`#set-${name}`);
const MEASURES = {
  flagged: ["Workload", "of rows are flagged"],
  cost: ["Cost", "a row, on average"],
  recall: ["Recall", "of cases are caught"],
  precision: ["Precision", "of flags are right"],
};
let [latest, followCosts] = [null, false];

const load = channel("decision", find("#cutoff"), (answer) => {
  latest = answer;
  const { basis, bases, rows, confusion } = answer;
  offer(control("basis"), Object.entries(bases), basis);
  const caution = basis === "table" ? " If the model was fitted on these rows, the figures flatter it." : "";
  fill(
    find("#cutoff-note"),
    `${known.about.quantities[output()]}, over ${count(rows)} rows. Intervals are at 95%.${caution}`,
  );
  for (const element of [control("fn"), control("fp"), find("#cheapest")]) element.disabled = !confusion;
  drawScores(answer);
  drawConfusion(answer);
  drawMeasures(answer);
  if (followCosts && confusion) setCutoff(answer.cheapest);
});

function drawScores({ histograms, costs, cheapest }) {
  const label = known.about.outputs[output()];
  const strip = (kind, title, ...drawing) =>
    html("div", { class: `strip ${kind}` }, drawing, html("span", { class: "tag clip" }, title));
  const bars = (counts, colour, title) => {
    const [tallest, width] = [Math.max(...counts), 100 / counts.length];
    // Square roots keep the thin tails visible, which is where the cut-off usually falls.
    const shapes = counts.map((rows, bin) => {
      const height = 100 * Math.sqrt(rows / tallest);
      return svg(
        "rect",
        { x: (bin + 0.06) * width, y: 100 - height, width: 0.88 * width, height, fill: colour },
        svg("title", {}, `${count(rows)} rows`),
      );
    });
    return strip(
      "bars",
      `${title}: ${count(counts.reduce((sum, rows) => sum + rows))} rows (square-root scale)`,
      stretched(title, shapes),
    );
  };
  const axis = html(
    "div",
    { class: "ticks" },
    ticks(0, 1, 10).map((share) => html("span", { style: { left: percentage(share) } }, percent(share))),
  );
  if (!costs) return fill(scores.firstChild, bars(histograms[1], GREY, "All"), axis);
  const y = scale(0, extent(costs)[1], 98, 6);
  const curve = svg("path", {
    class: "curve",
    d: polyline(costs.map((cost, at) => [(100 * at) / (costs.length - 1), y(cost)])),
  });
  const lowest = html("i", {
    class: "point",
    style: { left: percentage(cheapest), top: percentage(y(Math.min(...costs)) / 100) },
  });
  fill(
    scores.firstChild,
    bars(histograms[0], RED, `Truly ${label}`),
    bars(histograms[1], BLUE, "The others"),
    strip(
      "costs",
      `Cost a row, least at ${percent(cheapest, 1)}`,
      stretched("Cost against the cut-off", curve),
      lowest,
    ),
    axis,
  );
}

function drawConfusion({ confusion }) {
  const title = html("h2", {}, "Confusion matrix");
  if (!confusion)
    return fill(
      find("#confusion"),
      title,
      empty("Choose the column with the true outcome, on the left, to see mistakes and costs."),
    );
  const label = known.about.outputs[output()];
  const names = [
    ["caught", "missed"],
    ["false alarms", "cleared"],
  ];
  const lines = confusion.map((line, actual) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, clipped(actual ? "The others" : `Truly ${label}`, "div")),
      line.map(({ count: rows, interval }, passed) =>
        html(
          "td",
          { class: actual === passed ? "right" : "wrong" },
          html("output", {}, count(rows)),
          ` ${names[actual][passed]}`,
          html("div", { class: "note" }, interval.map(count).join(" to ")),
        ),
      ),
    ),
  );
  fill(
    find("#confusion"),
    title,
    html("table", {}, html("tr", {}, html("td"), html("th", {}, "Flagged"), html("th", {}, "Passed")), lines),
  );
}

function drawMeasures({ measures }) {
  const cards = Object.entries(MEASURES)
    .filter(([name]) => measures[name])
    .map(([name, [title, meaning]]) => {
      const spell = name === "cost" ? (value) => number(value) : (value) => percent(value, 1);
      const { value, low, high } = measures[name];
      return html(
        "div",
        { "data-measure": name },
        html("b", {}, title),
        html("div", {}, html("output", {}, spell(value)), ` ${meaning}`),
        html("div", { class: "note" }, `${spell(low)} to ${spell(high)}`),
      );
    });
  fill(find("#measures"), html("h2", {}, "What it means"), html("div", { class: "measures" }, cards));
}

function setCutoff(value, dragging = false) {
  followCosts = false;
  update({ threshold: value === null ? null : clamp(value, 0, 1) }, { dragging });
}

export function render() {
  const { classifier, costs, outputs } = known.about;
  for (const panel of find("#decision").children) panel.hidden = (panel.id === "no-cutoff") === classifier;
  if (!classifier) return;
  show(control("threshold"), +threshold().toPrecision(4));
  for (const name of ["fn", "fp"]) show(control(name), state[name] ?? costs[output()][name]);
  cut.style.left = percentage(threshold());
  cut.setAttribute("aria-valuenow", threshold());
  fill(cut.firstChild, `Flag from ${percent(threshold(), 1)}`);
  // Among more classes a model has no cut-off of its own.
  fill(find("#own-cutoff"), outputs.length > 2 ? "Back to 50%" : "The model's own");
  find("#own-cutoff").disabled = state.threshold === null;
  load({ ...subject(), output: output(), threshold: state.threshold, fn: state.fn, fp: state.fp, basis: state.basis });
}

onDrag(scores, (x, _, phase) => setCutoff(+x.toFixed(3), phase !== "end"));
onArrows(cut, (right, up, { shiftKey }) =>
  setCutoff(+(threshold() + (right + up) * (shiftKey ? 0.1 : 0.01)).toFixed(3)),
);
control("threshold").addEventListener("input", ({ target }) => target.value !== "" && setCutoff(+target.value));
control("basis").addEventListener("change", ({ target }) => update({ basis: target.value }));
for (const name of ["fn", "fp"]) {
  control(name).addEventListener("input", ({ target }) => {
    if (!(target.value > 0)) return;
    followCosts = true;
    update({ [name]: +target.value });
  });
}
find("#cheapest").addEventListener("click", () => setCutoff(latest.cheapest));
find("#own-cutoff").addEventListener("click", () => setCutoff(null));
