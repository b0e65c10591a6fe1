// A row's prediction as a headline, for the explanation and for the case review.

import { clipped, fill, html } from "./dom.js";
import { count, percent, precise } from "./format.js";
import { known, output, threshold } from "./state.js";

export const prediction = (value) => (known.about.classifier ? percent(value, 1) : precise(value, known.about.spans[output()]));

export function drawVerdict(element, answer, edited) {
  const { about } = known;
  const flagged = answer.prediction >= threshold();
  const facts = [
    `Row ${count(answer.row)}`,
    answer.name,
    answer.predicted !== null && `predicted as ${answer.predicted}`,
    answer.actual !== null && `recorded as ${answer.actual}`,
  ];
  const before = answer.unedited === undefined ? "" : `, was ${prediction(answer.unedited)}`;
  fill(
    element,
    html("output", {}, prediction(answer.prediction)),
    html(
      "div",
      {},
      html(
        "div",
        { class: "line" },
        clipped(about.quantities[output()], "b"),
        about.classifier &&
          html(
            "span",
            { class: flagged ? "badge raises" : "badge lowers", title: `The cut-off is ${percent(threshold(), 1)}` },
            flagged ? "Flagged" : "Passed",
          ),
        edited && html("span", { class: "badge edited" }, `What if${before}`),
      ),
      html("div", { class: "note" }, facts.filter(Boolean).join(" · ")),
    ),
  );
}
