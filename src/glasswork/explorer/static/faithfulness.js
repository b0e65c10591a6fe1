// How well the surrogate copies the model near the chosen row, shown beside its settings and beside the explanation.

import { channel } from "./api.js";
import { showWidth } from "./config.js";
import { fill, find, html } from "./dom.js";
import { count } from "./format.js";
import { clamp, percentage } from "./plot.js";
import { sampling, state, theCase } from "./state.js";

const fixed = (value) => value.toFixed(2).replace("-", "−");
let latest = null;

const load = channel("faithfulness", find("#faithfulness"), (answer, request) => {
  latest = answer;
  const { r2, interval, trusted, flat, width } = answer;
  if (state.width === null) showWidth(width);
  const verdict = flat
    ? "The model is flat here"
    : trusted
      ? `${fixed(interval[0])} to ${fixed(interval[1])}, on fresh samples`
      : "Too poor to trust";
  find("#faithfulness").classList.toggle("poor", flat || !trusted);
  fill(
    find("#faithfulness .content"),
    html(
      "div",
      { class: "line spread" },
      html("span", {}, `Faithfulness at row ${count(request.row)}`),
      html("b", {}, `R² ${fixed(r2)}`),
    ),
    html("div", { class: "meter" }, html("i", { style: { width: percentage(clamp(r2, 0, 1)) } })),
    html("span", { class: "note" }, verdict),
  );
  mark();
});

function mark() {
  if (!latest) return;
  const { r2, trusted, flat } = latest;
  const shown = state.explainer === "surrogate" ? "these contributions" : "the surrogate in the context view";
  let text = `The surrogate follows the model here with R² ${fixed(r2)}.`;
  if (flat)
    text = "The model does not change in the surrogate's region. Widen it to see what would change the prediction.";
  else if (!trusted) text = `⚠ R² ${fixed(r2)} is too poor to trust ${shown}. Try another region size or kind.`;
  fill(find("#local-trust"), html("p", { class: trusted && !flat ? "note" : "warning" }, text));
  find("#local").classList.toggle("distrusted", !trusted && state.explainer === "surrogate");
}

export function render() {
  load({ ...theCase(), ...sampling() });
  mark();
}
