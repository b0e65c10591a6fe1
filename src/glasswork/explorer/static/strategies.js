// The map of explanations, and the list of the model's strategies.

import { channel } from "./api.js";
import { empty, fill, find, html, onResize } from "./dom.js";
import { count, percent } from "./format.js";
import { INK, PALETTE, extent, scale, surface } from "./plot.js";
import { known, openRow, state, update } from "./state.js";
import { prediction as spellPrediction } from "./verdict.js";

const [panel, canvas, list] = [find("#strategies"), find("#map"), find("#clusters")];
let [lines, chosen, found, places, relink, pendingMap] = [null, null, null, [], null, null];

const load = channel("strategies", panel, (answer, request) => {
  if (request.key !== lines.key) return;
  const renumbered = lines.labels !== null && lines.labels.length !== answer.labels.length;
  [found, lines.labels] = [{ ...answer, lines }, answer.labels];
  const early = answer.labels.length < lines.total && `From the first ${count(answer.labels.length)} rows.`;
  fill(
    find("#map-note"),
    ["Rows that lie close on the map are explained alike.", early, ...answer.remarks].filter(Boolean).join(" "),
  );
  fill(list, answer.clusters.map(entry));
  if (renumbered && state.strategy !== null) update({ strategy: null });
  else relink();
});

function entry({ rule, rows, precision, recall, reasons, prediction }, at) {
  const mean = known.about.classifier ? percent(prediction) : spellPrediction(prediction);
  const fit = `The rule picks out ${percent(recall)} of this strategy's rows, and ${percent(precision)} of the rows that it picks out belong here.`;
  return html(
    "button",
    { class: "cluster", title: fit, onclick: () => update({ strategy: state.strategy === at ? null : at }) },
    html("i", { style: { background: PALETTE[at] } }, `${at + 1}`),
    html(
      "span",
      {},
      html("b", {}, rule, html("span", { class: "note" }, ` (${percent(precision)} precise)`)),
      html("span", { class: "note" }, `${count(rows)} rows · mean ${mean} · ${reasons.replaceAll(" -", " −")}`),
    ),
  );
}

export function render(newLines, newChosen, redrawOverview) {
  [lines, chosen, relink] = [newLines, newChosen, redrawOverview];
  if (lines.mapped) load({ ...lines.request, key: lines.key, mapped: lines.mapped, started: lines.started });
  if (found?.lines !== lines) fill(list, empty("The strategies appear once enough rows are explained."));
  list.querySelectorAll("button").forEach((button, at) => button.setAttribute("aria-pressed", state.strategy === at));
  // The lines come first while a brush moves.
  clearTimeout(pendingMap);
  pendingMap = setTimeout(drawMap, known.dragging ? 80 : 0);
}

function drawMap() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const pen = surface(canvas, width, height);
  places = [];
  if (!width || !found || found.lines !== lines) return;
  const [across, up] = [width, height].map((size, axis) =>
    scale(...extent(found.points.map((point) => point[axis])), 12, size - 12),
  );
  places = found.points.map(([x, y]) => [across(x), height - up(y)]);
  const size = places.length > 1500 ? 2.5 : 4;
  const dot = (line) =>
    places[line] && pen.fillRect(places[line][0] - size / 2, places[line][1] - size / 2, size, size);
  pen.fillStyle = "#dde2e8";
  if (chosen) places.forEach((_, line) => dot(line));
  pen.globalAlpha = 0.6;
  const shown = chosen ?? [...places.keys()];
  found.clusters.forEach((_, cluster) => {
    pen.fillStyle = PALETTE[cluster];
    for (const line of shown) if (found.labels[line] === cluster) dot(line);
  });
  Object.assign(pen, {
    globalAlpha: 1,
    font: "600 13px Helvetica, Arial, sans-serif",
    textAlign: "center",
    textBaseline: "middle",
  });
  Object.assign(pen, { lineWidth: 4, lineJoin: "round", strokeStyle: "white", fillStyle: INK });
  found.clusters.forEach(({ rows }, cluster) => {
    const members = places.filter((_, line) => found.labels[line] === cluster);
    const centre = [0, 1].map((axis) => members.reduce((sum, place) => sum + place[axis], 0) / rows);
    pen.strokeText(cluster + 1, ...centre);
    pen.fillText(cluster + 1, ...centre);
  });
}

canvas.addEventListener("click", ({ offsetX, offsetY }) => {
  const distances = places.map(([x, y]) => Math.hypot(x - offsetX, y - offsetY));
  const least = Math.min(...distances);
  if (least < 8) openRow(lines.rows[distances.indexOf(least)], "row");
});
onResize(canvas, drawMap);
