// The context: a matrix of slices through the row. The model lies below the diagonal and the surrogate above it.

import { channel } from "./api.js";
import { clipped, fill, find, html, onArrows, onDrag, onResize } from "./dom.js";
import { day } from "./format.js";
import { HEAT_RAMP, INK, ORANGE, clamp, extent, key, percentage, scale, shade, surface, tickStrip } from "./plot.js";
import { explainer, known, sampling, state, theCase, update } from "./state.js";
import { prediction } from "./verdict.js";

const [LABELS, GAP, LARGEST, STEPS, INSET] = [78, 8, 260, 30, 0.07];
const matrix = find("#matrix");
let [latest, cells, built] = [null, [], null];

const load = channel("context", find("#context"), (answer) => {
  latest = answer;
  draw();
});

export function render() {
  // A drag that ends where the last answer was drawn brings no new answer, yet the cells may be due for rebuilding.
  if (latest && !known.dragging)
    requestAnimationFrame(() => find("#context").getAttribute("aria-busy") === "true" || draw());
  load({ ...theCase(), ...sampling(), ...explainer(), features: state.features, wide: state.wide });
  find("#set-wide").checked = state.wide;
}

function draw() {
  if (!latest || !matrix.clientWidth) return;
  const { axes, slices } = latest;
  const size = Math.floor(Math.min(LARGEST, (matrix.clientWidth - LABELS) / axes.length - GAP));
  const layout = JSON.stringify([size, axes.map(({ name, low, high, levels }) => [name, low, high, levels])]);
  // Cells are kept through a drag, which would end with them.
  if (layout !== built && (!known.dragging || cells.length !== axes.length ** 2)) build(axes, size, layout);
  const range = extent([latest.prediction, latest.copied, ...slices.flatMap((slice) => slice.model.flat())]);
  for (const cell of cells) {
    const [across, up] = [axes[cell.column], axes[cell.row]];
    const names = [...new Set([Math.min(cell.row, cell.column), Math.max(cell.row, cell.column)])].map(
      (at) => axes[at].name,
    );
    const slice = slices.find(({ features }) => JSON.stringify(features) === JSON.stringify(names));
    const pen = surface(cell.canvas, size, size);
    pen.scale(size, size);
    if (across === up) drawCurves(pen, size, across, slice, range);
    else
      drawPlane(
        pen,
        size,
        across,
        up,
        cell.row > cell.column ? (x, y) => slice.model[x][y] : (x, y) => slice.surrogate[y][x],
        range,
      );
    if (!known.dragging) moveHandle(cell, share(across, across.at), across === up ? null : share(up, up.at));
    if (across === up) cell.handle.style.bottom = percentage(scale(...range, INSET, 1 - INSET)(latest.prediction));
    cell.handle.classList.toggle("gap", across.at === null || up.at === null);
  }
  drawLegend(range);
}

/** How far along its axis a place lies. A gap has no place, and is put at the start. */
const share = (axis, place) => (place === null ? 0 : scale(axis.low, axis.high)(place));

function moveHandle({ handle }, x, y) {
  if (x !== null) handle.style.left = percentage(x);
  if (y !== null) handle.style.bottom = percentage(y);
}

function build(axes, size, layout) {
  [built, cells] = [layout, axes.flatMap((_, row) => axes.map((_, column) => makeCell(axes, row, column)))];
  Object.assign(matrix.style, {
    gridTemplateColumns: `${LABELS - GAP}px repeat(${axes.length}, ${size}px)`,
    gap: `${GAP}px`,
  });
  const focused = matrix.querySelector(":focus")?.getAttribute("aria-label");
  fill(
    matrix,
    axes.map((axis, row) => [
      html(
        "div",
        { class: "side", style: { height: `${size}px` } },
        clipped(axis.name, "b"),
        row > 0 && tickStrip(axis, size, true),
      ),
      cells.filter((cell) => cell.row === row).map((cell) => cell.element),
    ]),
    html("div"),
    axes.map((axis) => html("div", { class: "foot" }, tickStrip(axis, size), clipped(axis.name, "b"))),
  );
  cells.find(({ handle }) => handle.getAttribute("aria-label") === focused)?.handle.focus();
}

function makeCell(axes, row, column) {
  const moving = row === column ? [column] : [column, row];
  const label = `Move the point along ${moving.map((at) => axes[at].name).join(" and ")}`;
  const [canvas, handle] = [html("canvas"), html("button", { class: "handle", "aria-label": label })];
  const tag = row !== column && html("span", { class: "tag" }, row > column ? "model" : "surrogate");
  const cell = {
    row,
    column,
    canvas,
    handle,
    element: html("div", { class: "cell", "data-cell": `${row},${column}` }, canvas, tag, handle),
  };

  /** `places` has one entry for each moving axis; null leaves that feature as it is. */
  function moveTo(places, dragging) {
    const edits = { ...state.edits };
    moving.forEach((at, rank) => {
      if (places[rank] === null) return;
      const axis = latest.axes[at];
      const place = clamp(places[rank], axis.grid[0], axis.grid.at(-1));
      axis.at = axis.whole ? Math.round(place) : place;
      Object.defineProperty(edits, axis.name, { value: valueAt(axis, axis.at), enumerable: true });
      for (const other of cells)
        moveHandle(
          other,
          other.column === at ? share(axis, axis.at) : null,
          other.row === at && other.column !== at ? share(axis, axis.at) : null,
        );
    });
    update({ edits }, { dragging });
  }

  onDrag(cell.element, (x, down, phase) =>
    moveTo(
      moving.map((at, rank) => scale(0, 1, axes[at].low, axes[at].high)(rank ? 1 - down : x)),
      phase !== "end",
    ),
  );
  onArrows(handle, (...steps) =>
    moveTo(
      moving.map((at, rank) => {
        const axis = latest.axes[at];
        return steps[rank]
          ? (axis.at ?? axis.low) + steps[rank] * Math.max(+axis.whole, (axis.high - axis.low) / STEPS)
          : null;
      }),
      false,
    ),
  );
  return cell;
}

function valueAt(axis, place) {
  if (axis.levels) return axis.levels[place];
  if (axis.kind === "date") return day(place);
  const decimals = 3 - Math.floor(Math.log10(axis.high - axis.low));
  return axis.whole ? place : decimals < 0 ? Math.round(place) : +place.toFixed(Math.min(decimals, 100));
}

function drawCurves(pen, size, axis, slice, range) {
  const [x, y] = [(place) => share(axis, place), scale(...range, 1 - INSET, INSET)];
  pen.fillStyle = "#e4e9ef";
  if (axis.radius !== null) pen.fillRect(x(axis.at - axis.radius), 0, (2 * axis.radius) / (axis.high - axis.low), 1);
  drawNearby(
    pen,
    size,
    axis.nearby.map((place, at) => [place === null ? null : x(place), y(latest.nearby[at])]),
    "#616e7c",
  );
  for (const [values, colour, dashes] of [
    [slice.surrogate, ORANGE, [5, 3]],
    [slice.model, INK, []],
  ]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2 / size, lineJoin: "round" });
    pen.setLineDash(dashes.map((length) => length / size));
    pen.beginPath();
    values.forEach((value, at) => {
      if (value === null) return;
      // Levels have no order, so each gets a stroke of its own.
      if (axis.levels) pen.moveTo(x(at - 0.36), y(value));
      pen.lineTo(x(axis.grid[at] + (axis.levels ? 0.36 : 0)), y(value));
    });
    pen.stroke();
  }
}

function drawPlane(pen, size, across, up, valueOf, range) {
  const snap = (share) => Math.round(share * size * devicePixelRatio) / (size * devicePixelRatio);
  const edges = (axis) => [
    0,
    ...axis.grid.slice(1).map((place, at) => snap(share(axis, (place + axis.grid[at]) / 2))),
    1,
  ];
  const [xs, ys, along] = [edges(across), edges(up), scale(...range)];
  for (let x = 0; x < across.grid.length; x++) {
    for (let y = 0; y < up.grid.length; y++) {
      pen.fillStyle = valueOf(x, y) === null ? "white" : `rgb(${HEAT_RAMP[shade(along(valueOf(x, y)))]})`;
      pen.fillRect(xs[x], 1 - ys[y + 1], xs[x + 1] - xs[x], ys[y + 1] - ys[y]);
    }
  }
  // Rows on one level are spread a little, by their rank, so that they do not hide each other.
  const spot = (axis, at) =>
    axis.nearby[at] === null ? null : share(axis, axis.nearby[at] + (axis.levels ? ((at * 0.618) % 1) * 0.6 - 0.3 : 0));
  drawNearby(
    pen,
    size,
    across.nearby.map((_, at) => [spot(across, at), spot(up, at) === null ? null : 1 - spot(up, at)]),
    INK,
  );
  if (across.radius === null && up.radius === null) return;
  const [width, height] = [across, up].map((axis) => (axis.radius === null ? 2 : axis.radius / (axis.high - axis.low)));
  const [x, y] = [share(across, across.at), 1 - share(up, up.at)];
  Object.assign(pen, { strokeStyle: INK, lineWidth: 1.25 / size });
  pen.setLineDash([4 / size, 3 / size]);
  pen.beginPath();
  if (across.radius === null || up.radius === null) pen.rect(x - width, y - height, 2 * width, 2 * height);
  else pen.ellipse(x, y, width, height, 0, 0, 2 * Math.PI);
  pen.stroke();
}

function drawNearby(pen, size, points, colour) {
  Object.assign(pen, { fillStyle: colour, globalAlpha: 0.45 });
  for (const [x, y] of points.filter((point) => !point.includes(null))) {
    pen.beginPath();
    pen.arc(x, y, 1.8 / size, 0, 2 * Math.PI);
    pen.fill();
  }
  pen.globalAlpha = 1;
}

function drawLegend([low, high]) {
  const gradient = `linear-gradient(to right, ${[0, 128, 255].map((step) => `rgb(${HEAT_RAMP[step]})`)})`;
  const left = state.features.length - known.about.mostSliced;
  fill(
    find("#matrix-legend"),
    html(
      "span",
      { title: "The colours, and the height of the curves" },
      prediction(low),
      html("i", { class: "ramp", style: { background: gradient } }),
      prediction(high),
    ),
    key("stroke", "Model", INK),
    key("stroke dashed", "Surrogate", ORANGE),
    key("region", "Sampling region"),
    key("dot", "Nearest real rows", "#616e7c"),
    left > 0 && html("span", {}, `The first ${known.about.mostSliced} chosen features are shown.`),
  );
}

onResize(matrix, draw);
find("#set-wide").addEventListener("change", ({ target }) => update({ wide: target.checked }));
