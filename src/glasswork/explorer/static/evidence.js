// One case: its features by contribution, each with its ICE curve over the class histograms, and its export.

import { ask, channel, notify } from "./api.js";
import { clipped, fill, find, html, svg } from "./dom.js";
import { cell, count, percent, sharedDigits, signed, tick } from "./format.js";
import {
  BLUE,
  GREY,
  INK,
  RED,
  extent,
  histograms,
  key,
  percentage,
  polyline,
  scale,
  stretched,
  tickStrip,
} from "./plot.js";
import { explainer, known, state, theCase, threshold } from "./state.js";
import { drawVerdict } from "./verdict.js";

const [USUALLY_SHOWN, MORE] = [6, 24];
const [panel, exporter] = [find("#evidence"), find("#export")];
let top = USUALLY_SHOWN;

const request = () => ({ ...theCase(), ...explainer(), threshold: state.threshold, top });

const load = channel(
  "evidence",
  panel,
  (answer, { edits }) => {
    const { features, groups } = answer;
    const colours = groups.length > 1 ? [RED, BLUE] : [GREY];
    const range = known.about.classifier
      ? [0, 1]
      : extent([answer.prediction, ...features.flatMap((feature) => feature.ice ?? [])]);
    const left = known.about.features.length - features.length;
    const resize = (shown) => () => ((top = shown), render());
    drawVerdict(find("#case-verdict"), answer, Object.keys(edits).length > 0);
    fill(
      find(".content", panel),
      answer.distrust && html("p", { class: "warning" }, `⚠ ${answer.distrust}`),
      html(
        "div",
        { class: "features" },
        features.map((feature) => card(feature, answer, range, colours)),
      ),
      html(
        "div",
        { class: "legend" },
        key("stroke", "Prediction if this value changed", INK),
        groups.map((name, at) => key("box faint", name, colours[at])),
        known.about.classifier && key("stroke dashed", "Cut-off", GREY),
        left > 0 &&
          html("button", { class: "link", onclick: resize(top + MORE) }, `Show ${count(Math.min(left, MORE))} more`),
        top > USUALLY_SHOWN && html("button", { class: "link", onclick: resize(USUALLY_SHOWN) }, "Show fewer"),
      ),
      html("p", { class: "note" }, answer.summary),
    );
  },
  { urgent: true },
);

function card(feature, answer, range, colours) {
  const amount = signed(feature.contribution, Math.abs(answer.features[0].contribution));
  const caption = html(
    "figcaption",
    { class: "line" },
    clipped(feature.name, "b"),
    html("span", { class: "note clip" }, feature.ice && cell(feature.value)),
    html("span", { class: `badge ${feature.contribution > 0 ? "raises" : "lowers"}` }, amount),
  );
  if (!feature.ice) return html("figure", {}, caption, html("blockquote", {}, cell(feature.value)));
  const [x, y] = [scale(feature.low, feature.high, 0, 100), scale(...range, 98, 2)];
  const points = feature.grid.map((place, at) => [x(place), feature.ice[at] === null ? NaN : y(feature.ice[at])]);
  const strokes = () =>
    points
      .map(([, height], at) =>
        polyline([
          [x(at - 0.42), height],
          [x(at + 0.42), height],
        ]),
      )
      .join("");
  const drawing = stretched(
    `The prediction as ${feature.name} changes`,
    svg("g", { opacity: 0.32 }, histograms(feature.shares, colours, 70)),
    known.about.classifier &&
      svg("path", {
        class: "cutoff",
        d: polyline([
          [0, y(threshold())],
          [100, y(threshold())],
        ]),
      }),
    svg("path", { class: "curve", d: feature.levels ? strokes() : polyline(points) }),
  );
  const dot =
    feature.at !== null &&
    html("i", {
      class: "point",
      style: { left: percentage(x(feature.at) / 100), top: percentage(y(answer.prediction) / 100) },
    });
  const ends = range.map((end, at) =>
    html(
      "span",
      { class: at ? "end high" : "end low" },
      known.about.classifier ? percent(end) : tick({ low: range[0], high: range[1] }, +end.toPrecision(3 + sharedDigits(end, range[1] - range[0]))),
    ),
  );
  return html("figure", {}, caption, html("div", { class: "chart" }, drawing, dot, ends), tickStrip(feature, 200));
}

export function render() {
  load(request());
}

exporter.addEventListener("click", async () => {
  exporter.disabled = true;
  try {
    const { name, page } = await ask("export", request());
    const href = URL.createObjectURL(new Blob([page], { type: "text/html" }));
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    notify(error.message);
  }
  exporter.disabled = false;
});
