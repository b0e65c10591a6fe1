// The list of rows, by risk.

import { channel } from "./api.js";
import { clipped, empty, fill, find, html, onArrows, show } from "./dom.js";
import { count } from "./format.js";
import { percentage } from "./plot.js";
import {
  everyRow,
  hasSelection,
  known,
  openRow,
  output,
  row,
  selection,
  state,
  subject,
  threshold,
  update,
} from "./state.js";
import { prediction } from "./verdict.js";

const panel = find("#cases");
const [body, search, selected] = [find("tbody", panel), find("#set-search"), find("#set-selected")];
const [previous, next] = find("#case-pager").querySelectorAll("button");
let latest = null;

const load = channel("cases", panel, (answer) => {
  latest = answer;
  const columns = Object.entries({
    row: "Row",
    name: answer.columns.name,
    risk: known.about.classifier ? "Risk" : "Prediction",
    actual: answer.columns.actual,
  }).filter(([, title]) => title);
  const focused = find("thead :focus", panel)?.dataset.sort;
  fill(find("thead", panel), html("tr", {}, columns.map(heading)));
  if (focused) find(`[data-sort=${focused}]`, panel)?.focus();
  const nothing = html("tr", {}, html("td", { colspan: columns.length }, empty("No row matches.")));
  fill(body, answer.rows.length ? answer.rows.map((line) => entry(line, columns)) : nothing);
  find(".scroll", panel).scrollTop = 0;
  const last = answer.first + answer.rows.length;
  fill(
    find("#case-pager .note"),
    answer.count ? `${count(answer.first + 1)}–${count(last)} of ${count(answer.count)}` : "",
  );
  [previous.disabled, next.disabled] = [answer.first === 0, last >= answer.count];
  mark();
  if (state.row === null && state.view === "review" && answer.rows.length && !Object.keys(state.edits).length)
    openRow(answer.rows[0].row);
});

function heading([sort, title]) {
  const active = state.sort === sort;
  const onclick = () => update({ sort, ascending: active ? !state.ascending : sort !== "risk", page: 0 });
  return html(
    "th",
    { class: sort, "aria-sort": active && (state.ascending ? "ascending" : "descending") },
    html(
      "button",
      { class: "quiet", "data-sort": sort, onclick },
      clipped(title),
      active && (state.ascending ? "↑" : "↓"),
    ),
  );
}

function entry(line, columns) {
  const risk = html(
    "div",
    { class: "line" },
    known.about.classifier && html("div", { class: "meter" }, html("i", { style: { width: percentage(line.risk) } })),
    html("span", { class: "number" }, prediction(line.risk)),
  );
  const contents = { row: count(line.row), name: clipped(line.name, "div"), risk, actual: clipped(line.actual, "div") };
  const element = html(
    "tr",
    {
      "data-row": line.row,
      onclick: () => openRow(line.row),
      onkeydown: ({ key }) => key === "Enter" && openRow(line.row),
    },
    columns.map(([name]) => html("td", {}, contents[name])),
  );
  onArrows(element, (_, up) => {
    const other = up > 0 ? element.previousSibling : up < 0 && element.nextSibling;
    if (other) (other.focus(), other.click());
  });
  return element;
}

function mark() {
  if (!latest) return;
  const current = Math.max(
    0,
    latest.rows.findIndex((line) => line.row === row()),
  );
  latest.rows.forEach((line, at) => {
    const element = body.children[at];
    element.setAttribute("aria-current", line.row === row());
    element.classList.toggle("flagged", line.risk >= threshold());
    element.tabIndex = at === current ? 0 : -1;
  });
}

export function render() {
  const only = state.selected && hasSelection();
  show(search, state.search);
  [find("#selected-only").hidden, selected.checked] = [!hasSelection(), only];
  const { sort, ascending, page } = state;
  load({
    ...subject(),
    output: output(),
    search: state.search,
    sort,
    ascending,
    page,
    ...(only && { ...everyRow(), ...selection(), selected: true }),
  });
  mark();
}

search.addEventListener("input", () => update({ search: search.value, page: 0 }));
selected.addEventListener("change", () => update({ selected: selected.checked, page: 0 }));
previous.addEventListener("click", () => update({ page: latest.page - 1 }));
next.addEventListener("click", () => update({ page: latest.page + 1 }));
