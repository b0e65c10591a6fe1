// What the drawings share: colours, scales and histograms.

import { html, svg } from "./dom.js";
import { tick } from "./format.js";

// Okabe and Ito's palette, which stays distinct under colour blindness.
export const [BLUE, ORANGE, RED, INK, GREY] = ["#0072b2", "#e69f00", "#d55e00", "#1f2933", "#9aa5b1"];
export const PALETTE = [BLUE, ORANGE, "#009e73", RED, "#cc79a7", "#56b4e9", "#616e7c", "#b8a800"];

/** 256 colours as [red, green, blue], through three stops. */
function ramp(...stops) {
  return Array.from({ length: 256 }, (_, step) => {
    const [from, share] = step < 128 ? [0, step / 128] : [1, (step - 128) / 127];
    return stops[from].map((part, at) => Math.round(part + (stops[from + 1][at] - part) * share));
  });
}
export const LINE_RAMP = ramp([0, 114, 178], [176, 104, 110], [213, 84, 0]);
export const HEAT_RAMP = ramp([104, 168, 212], [249, 247, 243], [226, 124, 48]);

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
export const shade = (share) => Math.round(255 * clamp(share, 0, 1));
export const scale =
  (low, high, from = 0, to = 1) =>
  (value) =>
    from + ((value - low) / (high - low)) * (to - from);
export const percentage = (share) => `${100 * share}%`;

/** The least and greatest of the values, pulled apart if they are the same. */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value !== null && value < low) low = value;
    if (value !== null && value > high) high = value;
  }
  if (low > high) return [0, 1];
  const margin = high - low > 1e-9 * Math.abs(high) ? 0 : Math.abs(high) / 20 || 0.05;
  return [low - margin, high + margin];
}

/** About `wanted` round numbers between two ends. */
export function ticks(low, high, wanted = 4) {
  const rough = (high - low) / wanted;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= 0.75 * rough);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from(
    { length: Math.floor(high / step + 1e-9) - first + 1 },
    (_, at) => +((first + at) * step).toPrecision(12),
  );
}

/** A canvas's context, cleared, in CSS pixels. */
export function surface(canvas, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** Labels along a feature's axis, for a strip of `pixels` under a drawing, or beside it. */
export function tickStrip(axis, pixels, upright = false) {
  const along = scale(axis.low, axis.high);
  const wanted = Math.max(2, pixels / (upright ? 50 : 70));
  let places = axis.levels ? axis.levels.map((_, at) => at) : ticks(axis.low, axis.high, wanted);
  if (!axis.levels && places.length < 2) places = ticks(axis.low, axis.high, 2 * wanted);
  if (axis.kind === "date") places = [0.22, 0.78].map((share) => axis.low + share * (axis.high - axis.low));
  else if (axis.whole) places = places.filter(Number.isInteger);
  // Crowded levels take turns on two lines, which gives each twice the room.
  const staggered = axis.levels && !upright && pixels / places.length < 45;
  const labels = places.map((place) => {
    const room = axis.levels && !upright ? percentage((staggered ? 1.9 : 1) / places.length) : "";
    const style = { [upright ? "bottom" : "left"]: percentage(along(place)), maxWidth: room };
    return html("span", { class: "clip", style, title: tick(axis, place) }, tick(axis, place));
  });
  return html("div", { class: upright ? "ticks upright" : staggered ? "ticks staggered" : "ticks" }, labels);
}

/** Side-by-side bars for each group's `shares`, in a box of 100 × 100. The last bin, of unplaced rows, is left out. */
export function histograms(shares, colours, height = 100) {
  const bins = shares[0].length - 1;
  const tallest = Math.max(...shares.flatMap((group) => group.slice(0, -1))) || 1;
  const width = (100 / bins) * (0.84 / shares.length);
  return shares.map((group, rank) =>
    group.slice(0, -1).map((share, bin) => {
      const [x, size] = [(100 * (bin + 0.08)) / bins + rank * width, (height * share) / tallest];
      return svg("rect", { x, y: 100 - size, width, height: size, fill: colours[rank] });
    }),
  );
}

/** A drawing in a box of 100 × 100 that stretches to its element. */
export const stretched = (label, ...shapes) =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, shapes);

export const polyline = (points) =>
  points
    .filter(([, y]) => Number.isFinite(y))
    .map(([x, y], at) => `${at ? "L" : "M"}${x},${y}`)
    .join("");

/** An entry of a legend: `kind` is the class of its mark. */
export const key = (kind, text, colour) =>
  html("span", {}, html("i", { class: kind, style: { color: colour ?? "" } }), text);
