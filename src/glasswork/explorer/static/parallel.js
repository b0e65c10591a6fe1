// Parallel coordinates: an axis for the prediction, one for each feature's contribution, and one for R².

import { channel } from "./api.js";
import { breakable, fill, find, html, onArrows, onDrag, onResize, svg } from "./dom.js";
import { count, percent, precise, sharedDigits } from "./format.js";
import { clamp, extent, percentage, polyline, scale, shade, ticks } from "./plot.js";
import { drawLines } from "./raster.js";
import { explainer, known, openRow, state, theCase, update, without } from "./state.js";
import { prediction as spellPrediction } from "./verdict.js";

const [HEIGHT, PADDING, MARGIN, LEAST_GAP, REACH] = [260, 4, 52, 92, 6];
const [behind, front] = [html("canvas"), html("canvas")];
const [hovered, tip, axesLayer] = [svg("path"), html("div", { class: "tip", hidden: true }), html("div")];
const [opened, openedName] = [svg("path", { id: "opened" }), html("div", { class: "tip opened", hidden: true })];
const plot = html(
  "div",
  { class: "plot", style: { height: `${HEIGHT}px` } },
  behind,
  front,
  svg("svg", {}, opened, hovered),
  axesLayer,
  openedName,
  tip,
);
const [earlier, later] = find("#axis-pager").querySelectorAll("button");
let [lines, chosen, layout, page, drawn, openLine] = [null, null, null, 0, null, null];

// The open row has a line of its own, which follows its what-if edits. The other views report its errors.
const loadOpenLine = channel(
  "local",
  html("div", {}, html("div", { class: "content" })),
  ({ prediction, r2, contributions }, request) => {
    openLine = { request: JSON.stringify(request), values: [prediction, r2, ...contributions] };
    drawOpenLine();
  },
);

function drawOpenLine() {
  const request = { ...theCase(), ...explainer() };
  if (state.row !== null) loadOpenLine(request);
  const shown = state.row !== null && layout && openLine?.request === JSON.stringify(request);
  const points = shown
    ? layout.axes.map(({ key, range }, at) => [
        layout.xs[at],
        heightOn(range)(openLine.values[lines.columns.indexOf(key)]),
      ])
    : [];
  opened.setAttribute("d", polyline(points));
  openedName.hidden = !shown;
  if (!shown) return;
  Object.assign(openedName.style, { left: `${points.at(-1)[0]}px`, top: `${points.at(-1)[1]}px` });
  fill(openedName, `Row ${count(state.row)}${Object.keys(state.edits).length ? ", what if" : ""}`);
}

function heightOn(range) {
  const place = scale(...range, HEIGHT - PADDING, PADDING);
  return (value) => clamp(place(value) || HEIGHT, PADDING, HEIGHT - PADDING);
}

export const title = (key) => ({ prediction: "Prediction", r2: "R²" })[key] ?? key.slice(2);
const column = (at) => Float32Array.from({ length: lines.done }, (_, line) => lines.values[line * lines.stride + at]);

export function draw(newLines = lines, newChosen = chosen) {
  if (newLines !== lines) page = 0;
  [lines, chosen] = [newLines, newChosen];
  if (!lines || !plot.clientWidth) return;
  plot.classList.toggle("waiting", !lines.done);
  if (!lines.done) return;
  const key = JSON.stringify([lines.key, lines.done, plot.clientWidth, page, state.features]);
  if (layout?.key !== key) layOut(key);
  drawOpenLine();
  const look = JSON.stringify([key, chosen?.length, state.brushes, state.strategy]);
  if (look === drawn) return;
  drawn = look;
  if (chosen && !layout.hasBackdrop) drawLines(behind, layout, layout.all, null);
  layout.hasBackdrop ||= Boolean(chosen);
  behind.hidden = !chosen;
  drawLines(front, layout, chosen ?? layout.all, layout.shades);
  for (const axis of layout.axes) drawBrush(axis);
}

/** Feature columns: the chosen ones, then the rest by mean size. The order holds still while there is a brush. */
function ranking() {
  if (!lines.sizes || (!Object.keys(state.brushes).length && lines.sized !== lines.done)) {
    [lines.sizes, lines.sized] = [new Float64Array(lines.stride), lines.done];
    for (let at = 0; at < lines.done * lines.stride; at++) lines.sizes[at % lines.stride] += Math.abs(lines.values[at]);
  }
  const isChosen = (at) => state.features.includes(title(lines.columns[at]));
  return [...lines.columns.keys()]
    .slice(2)
    .sort((a, b) => isChosen(b) - isChosen(a) || lines.sizes[b] - lines.sizes[a]);
}

function layOut(key) {
  const [width, ranked, hasR2] = [plot.clientWidth, ranking(), state.explainer === "surrogate"];
  const room = Math.max(1, Math.floor((width - 2 * MARGIN) / LEAST_GAP) - hasR2);
  page = clamp(page, 0, Math.ceil(ranked.length / room) - 1);
  const first = Math.max(0, Math.min(page * room, ranked.length - room));
  const shown = ranked.slice(first, first + room);
  find("#axis-pager").hidden = shown.length === ranked.length;
  fill(find("#axis-pager span"), `Features ${first + 1}–${first + shown.length} of ${count(ranked.length)}`);
  [earlier.disabled, later.disabled] = [first === 0, first + room >= ranked.length];

  const columns = [0, ...shown, ...(hasR2 ? [1] : [])];
  const values = columns.map(column);
  // Contributions share one scale, so that their sizes can be compared.
  const shared = extent([0, ...values.slice(1, shown.length + 1).flatMap(extent)]);
  const ranges = columns.map((at) =>
    at > 1 ? shared : at === 1 || known.about.classifier ? [0, 1] : extent(values[0]),
  );
  const xs = columns.map((_, at) => Math.round(MARGIN + (at * (width - 2 * MARGIN)) / (columns.length - 1)));
  const heights = values.map((cells, at) => cells.map(heightOn(ranges[at])));
  const kept = new Map(layout?.axes.map((axis) => [axis.key, axis]));
  const axes = columns.map((at, rank) =>
    Object.assign(kept.get(lines.columns[at]) ?? makeAxis(lines.columns[at]), { range: ranges[rank] }),
  );
  axes.forEach((axis, rank) => place(axis, xs[rank], xs[1] - xs[0], rank < 2 || axis.key === "r2"));
  // Elements that stay are not moved, or a drag on one would end.
  for (const [name, axis] of kept) if (!axes.some((other) => other.key === name)) axis.element.remove();
  const inOrder = axes.every((axis, rank) => axesLayer.children[rank] === axis.element);
  if (!inOrder)
    axesLayer.append(
      ...axes.filter((axis) => !known.dragging || !axis.element.isConnected).map((axis) => axis.element),
    );
  const along = scale(...ranges[0]);
  const shades = Uint8Array.from(values[0], (prediction) => shade(along(prediction)));
  layout = { key, width, height: HEIGHT, xs, heights, axes, shades, all: Int32Array.from(values[0].keys()) };
}

function place(axis, x, gap, labelled) {
  axis.element.style.left = `${x}px`;
  axis.label.style.width = `${Math.min(gap - 8, 2 * MARGIN + 40)}px`;
  const along = scale(...axis.range);
  const spell = (value) =>
    axis.key === "prediction" && known.about.classifier ? percent(value) : precise(value, axis.range[1] - axis.range[0], 3);
  const marks = labelled ? ticks(...axis.range, 5) : [0];
  fill(
    axis.marks,
    marks.map((value) => html("span", { style: { bottom: percentage(along(value)) } }, labelled && spell(value))),
  );
}

function makeAxis(key) {
  const [brush, marks] = [html("div", { class: "brush" }), html("div", { class: "marks" })];
  const help = `${title(key)}. Up and down arrows move a selection, left and right resize it, and Escape clears it.`;
  const track = html(
    "div",
    { class: "track", tabindex: 0, role: "group", "aria-label": help, style: { inset: `${PADDING}px -11px` } },
    marks,
    brush,
  );
  const label = html("span", { class: "name", title: title(key) }, breakable(title(key)));
  const element = html("div", { class: key.startsWith("f:") ? "axis" : "axis main", "data-axis": key }, label, track);
  const axis = { key, element, label, brush, marks };
  const shares = () => state.brushes[key]?.map(scale(...axis.range)).map((share) => clamp(share, 0, 1));
  const clear = () => update({ brushes: without(state.brushes, key) });
  const set = (ends, dragging = false) => {
    // A brush that touches an end of the axis reaches past it, for lines that are drawn there or are yet to come.
    const [low, high] = ends
      .sort((a, b) => a - b)
      .map((share) => scale(0, 1, ...axis.range)(share + 1e-3 * ((share >= 1) - (share <= 0))))
      .map((end) => +end.toPrecision(5 + sharedDigits(end, axis.range[1] - axis.range[0])));
    update({ brushes: { ...state.brushes, [key]: [key === "r2" && low <= 0 ? -1e9 : low, high] } }, { dragging });
  };
  const shifted = ([low, high], by) => [low, high].map((end) => end + clamp(by, -low, 1 - high));

  let [from, grabbed, moved] = [0, null, false];
  onDrag(track, (_, down, phase) => {
    const at = 1 - down;
    if (phase === "start")
      [from, moved, grabbed] = [at, false, shares()?.[0] < at && at < shares()[1] ? shares() : null];
    moved ||= Math.abs(at - from) * HEIGHT > 2;
    if (moved) set(grabbed ? shifted(grabbed, at - from) : [from, at], phase !== "end");
    else if (phase === "end") clear();
  });
  onArrows(track, (right, up) => {
    const [low, high] = shares() ?? [];
    if (low === undefined) set(up < 0 ? [0, 0.25] : [0.75, 1]);
    else set(up ? shifted([low, high], up / 20) : [clamp(low - right / 20, 0, high - 0.02), high]);
  });
  track.addEventListener("keydown", (event) => event.key === "Escape" && clear());
  return axis;
}

function drawBrush({ key, brush, range }) {
  const [low, high] = (state.brushes[key] ?? []).map(scale(...range)).map((share) => clamp(share, 0, 1));
  brush.hidden = low === undefined;
  Object.assign(brush.style, { bottom: percentage(low), height: percentage(high - low) });
}

/** The shown line that passes closest to the pointer, if one is within reach. */
function nearest(event) {
  if (!layout || !lines.done || event.target.closest(".axis")) return null;
  const box = plot.getBoundingClientRect();
  const [x, y] = [event.clientX - box.left, event.clientY - box.top];
  const gap = layout.xs.findLastIndex((left) => left <= x);
  if (gap < 0 || gap === layout.xs.length - 1) return null;
  const share = scale(layout.xs[gap], layout.xs[gap + 1])(x);
  let [best, least] = [null, REACH];
  for (const line of chosen ?? layout.all) {
    const distance = Math.abs(layout.heights[gap][line] * (1 - share) + layout.heights[gap + 1][line] * share - y);
    if (distance < least) [best, least] = [line, distance];
  }
  return best === null ? null : { line: best, x, y };
}

function hover(found) {
  tip.hidden = !found;
  plot.style.cursor = found ? "pointer" : "";
  hovered.setAttribute("d", found ? polyline(layout.xs.map((x, axis) => [x, layout.heights[axis][found.line]])) : "");
  if (!found) return;
  const prediction = lines.values[found.line * lines.stride];
  Object.assign(tip.style, { left: `${found.x}px`, top: `${found.y}px` });
  fill(tip, `Row ${count(lines.rows[found.line])} · ${spellPrediction(prediction)}`);
}

fill(find("#parallel"), plot);
onResize(plot, draw);
plot.addEventListener("pointermove", (event) => hover(nearest(event)));
plot.addEventListener("pointerleave", () => hover(null));
plot.addEventListener("click", (event) => {
  const found = nearest(event);
  hover(null);
  if (found) openRow(lines.rows[found.line], "row");
});
earlier.addEventListener("click", () => (page--, draw()));
later.addEventListener("click", () => (page++, draw()));
