// The local explanation: the prediction and its signed contributions, with values that can be edited.

import { channel } from "./api.js";
import { clipped, fill, find, html, offer, show } from "./dom.js";
import { count, signed } from "./format.js";
import { clamp, percentage, scale } from "./plot.js";
import { explainer, known, openRow, row, state, theCase, update, without } from "./state.js";
import { drawVerdict } from "./verdict.js";

const USUALLY_SHOWN = 12;
const [body, filter, more, picker] = ["#local-table tbody", "#local-filter", "#local-more", "#set-row"].map(
  (selector) => find(selector),
);
let [latest, entries, built, showAll] = [null, [], null, false];

const load = channel(
  "local",
  find("#local"),
  (answer, request) => {
    latest = { ...answer, edits: request.edits, about: known.about };
    // The order is settled once for a row, so that a field does not move while it is being edited.
    const key = JSON.stringify(without(request, "edits"));
    if (key !== built) {
      built = key;
      const size = (at) => Math.abs(answer.contributions[at]);
      entries = known.about.features.map(entry).sort((a, b) => size(b.at) - size(a.at));
      fill(
        body,
        entries.map(({ element }) => element),
      );
    }
    draw();
  },
  { urgent: true },
);

function entry(feature, at) {
  const edit = (value) =>
    update({
      edits:
        value === latest.originals[at] ? without(state.edits, feature.name) : { ...state.edits, [feature.name]: value },
    });
  const type = { number: "number", date: "date", text: "text" }[feature.kind];
  const label = { "aria-label": feature.name };
  const field = type ? html("input", { type, step: "any", placeholder: "missing", ...label }) : html("select", label);
  field.addEventListener("input", () => {
    if (!field.validity.badInput) edit(field.value === "" ? null : type === "number" ? +field.value : field.value);
  });
  const undo = html(
    "button",
    { class: "quiet", "aria-label": `Undo ${feature.name}`, title: "Undo", onclick: () => edit(latest.originals[at]) },
    "↺",
  );
  const [bar, zero, figure] = [html("i"), html("u"), html("td", { class: "number" })];
  const element = html(
    "tr",
    {},
    html("th", { scope: "row" }, clipped(feature.name, "div")),
    html("td", {}, html("div", { class: "line" }, field, undo)),
    html("td", {}, html("div", { class: "bar" }, zero, bar)),
    figure,
  );
  return { at, feature, element, field, bar, zero, figure };
}

function draw() {
  if (latest?.about !== known.about) return;
  const { contributions, values, originals, edits } = latest;
  drawVerdict(find("#local-verdict"), latest, Object.keys(edits).length > 0);
  const [low, high] = [Math.min(0, ...contributions), Math.max(0, ...contributions)];
  const along = scale(low, high > low ? high : 1);
  const wanted = filter.value.toLowerCase();
  entries.forEach(({ at, feature, element, field, bar, zero, figure }, rank) => {
    const [contribution, edited] = [contributions[at], Object.hasOwn(edits, feature.name)];
    element.hidden = wanted
      ? !feature.name.toLowerCase().includes(wanted)
      : !(showAll || edited || rank < USUALLY_SHOWN);
    if (element.hidden) return;
    element.classList.toggle("edited", edited);
    if (feature.kind === "category") {
      const levels = new Set([originals[at], values[at], ...feature.offered].filter((level) => level !== null).sort());
      offer(field, [...[...levels].map((level) => [level, level]), ["", "missing"]], values[at]);
    } else {
      show(field, feature.kind === "date" ? values[at]?.slice(0, 10) : values[at]);
      field.title = values[at] ?? "";
    }
    bar.className = contribution > 0 ? "raises" : "lowers";
    Object.assign(bar.style, {
      left: percentage(along(Math.min(contribution, 0))),
      width: percentage(Math.abs(along(contribution) - along(0))),
    });
    zero.style.left = percentage(along(0));
    fill(figure, signed(contribution, Math.max(high, -low)));
  });
  more.hidden = Boolean(wanted) || entries.length <= USUALLY_SHOWN;
  fill(more, showAll ? "Show fewer" : `Show all ${count(entries.length)} features`);
  fill(find("#local-summary"), latest.summary);
}

export function render() {
  picker.max = known.about.rows - 1;
  show(picker, row());
  find("#undo-all").hidden = !Object.keys(state.edits).length;
  if (latest?.about === known.about) drawVerdict(find("#local-verdict"), latest, Object.keys(latest.edits).length > 0);
  load({ ...theCase(), ...explainer() });
}

picker.addEventListener("change", () => openRow(+(picker.value = clamp(Math.round(picker.value), 0, +picker.max))));
filter.addEventListener("input", draw);
more.addEventListener("click", () => ((showAll = !showAll), draw()));
find("#undo-all").addEventListener("click", () => update({ edits: {} }));
