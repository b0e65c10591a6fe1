// The overview: fetches explanations while it is shown, and links the parallel coordinates, the map and the subgroup.

import { ask, fail } from "./api.js";
import { clipped, fill, find, html } from "./dom.js";
import { count, precise } from "./format.js";
import * as parallel from "./parallel.js";
import { NO_SELECTION, everyRow, hasSelection, known, state, update, without } from "./state.js";
import * as strategies from "./strategies.js";
import * as subgroup from "./subgroup.js";

const panel = find("#lines");
/** With a slow explainer, the map is first drawn after this many rows and milliseconds. */
const EARLY_MAP = { rows: 100, after: 3000 };
/** `values` has `stride` numbers for each of `done` rows: the prediction, R², and then one for each feature. */
let lines = null;

export function render() {
  const key = JSON.stringify(everyRow());
  if (lines?.key !== key) {
    lines?.stop.abort();
    const columns = ["prediction", "r2", ...known.about.features.map(({ name }) => `f:${name}`)];
    lines = {
      key,
      columns,
      stride: columns.length,
      request: everyRow(),
      stop: new AbortController(),
      started: performance.now(),
    };
    Object.assign(lines, { done: 0, total: Infinity, mapped: 0, labels: null, unit: "" });
    fail(panel, null);
  }
  if (!lines.fetching && !lines.failed && lines.done < lines.total) fetchMore(lines);
  draw();
}

async function fetchMore(own) {
  own.fetching = true;
  try {
    while (own.done < own.total && state.view === "overview") {
      const answer = await ask("lines", { ...own.request, start: own.done }, own.stop.signal);
      own.values ??= new Float32Array(answer.total * own.stride);
      own.rows ??= new Int32Array(answer.total);
      const [text, bytes] = [atob(answer.lines), new Uint8Array(own.values.buffer, 4 * own.done * own.stride)];
      for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
      own.rows.set(answer.rows, own.done);
      Object.assign(own, { done: own.done + answer.rows.length, total: answer.total, unit: answer.unit });
      const early = !own.mapped && own.done >= EARLY_MAP.rows && performance.now() - own.started > EARLY_MAP.after;
      if (own.done === own.total || early) own.mapped = own.done;
      if (own === lines && state.view === "overview") draw();
    }
  } catch (error) {
    own.failed = true;
    if (own === lines) fail(panel, error, () => ((lines = null), render()));
  }
  own.fetching = false;
}

/** Positions of the lines within every brush and in the chosen strategy; null if nothing is selected. */
function select() {
  if (!hasSelection()) return null;
  const brushes = Object.entries(state.brushes)
    .map(([key, ends]) => [lines.columns.indexOf(key), ...ends])
    .filter(([column]) => column >= 0);
  const chosen = [];
  for (let line = 0; line < lines.done; line++) {
    if (state.strategy !== null && lines.labels && lines.labels[line] !== state.strategy) continue;
    const outside = ([column, low, high]) =>
      lines.values[line * lines.stride + column] < low || lines.values[line * lines.stride + column] > high;
    if (!brushes.some(outside)) chosen.push(line);
  }
  return chosen;
}

function draw() {
  const started = performance.now();
  const chosen = select();
  parallel.draw(lines, chosen);
  drawProgress();
  drawSelection(chosen);
  strategies.render(lines, chosen, draw);
  subgroup.render(lines);
  performance.clearMeasures("overview");
  performance.measure("overview", { start: started });
}

function drawProgress() {
  const { done, total, unit } = lines;
  const rows =
    total < known.about.rows
      ? `A random sample of ${count(total)} of the ${count(known.about.rows)} rows`
      : `All ${count(total)} rows`;
  const progress = done < total ? `; ${count(done)} explained so far` : "";
  fill(find("#lines-note"), done ? `${unit} ${rows}${progress}.` : "Explaining the first rows…");
  Object.assign(find("progress", panel), { hidden: done === total, max: done ? total : 1, value: done });
  panel.dataset.done = done === total;
}

function drawSelection(chosen) {
  const hint = `Drag along an axis to select rows. Click a line to open its row.${state.explainer === "surrogate" ? "" : " The surrogate explainer adds an axis for R²."}`;
  if (!chosen) return fill(find("#selection"), html("span", { class: "note" }, hint));
  const chip = (text, changes) =>
    html(
      "button",
      { class: "chip", "aria-label": `Remove ${text}`, onclick: () => update(changes) },
      clipped(text),
      "×",
    );
  fill(
    find("#selection"),
    html("b", { id: "selected-count" }, `${count(chosen.length)} selected`),
    state.strategy !== null && chip(`Strategy ${state.strategy + 1}`, { strategy: null }),
    Object.entries(state.brushes).map(([key, [low, high]]) =>
      chip(`${parallel.title(key)}: ${[low, high].map((end) => precise(end, high - low, 2)).join(" to ")}`, {
        brushes: without(state.brushes, key),
      }),
    ),
    html(
      "button",
      { class: "link", onclick: () => update({ view: "review", selected: true, page: 0 }) },
      "Review these rows",
    ),
    html("button", { class: "link", onclick: () => update(NO_SELECTION) }, "Clear"),
  );
}
