// Starts the page, and hands each change of the selection to the views that are shown.

import { ask, channel, notify } from "./api.js";
import * as cases from "./cases.js";
import * as config from "./config.js";
import * as context from "./context.js";
import * as decision from "./decision.js";
import { fill, find, onArrows } from "./dom.js";
import * as evidence from "./evidence.js";
import * as faithfulness from "./faithfulness.js";
import * as flow from "./flow.js";
import { count } from "./format.js";
import * as local from "./local.js";
import * as opening from "./opening.js";
import * as overview from "./overview.js";
import { NEW_SUBJECT, known, onChange, state, subject, update } from "./state.js";

const VIEWS = { overview: [overview], row: [local, context], review: [cases, evidence, flow], decision: [decision] };
const tabs = [...find("#tabs").children];
const descriptions = new Map();
let described = null;

const describe = channel("describe", find("#main"), (about, request) => {
  // On the way back from a table that failed, the views still hold what they drew for this description.
  described = JSON.stringify(request);
  if (!descriptions.has(described)) descriptions.set(described, about);
  known.about = descriptions.get(described);
  find("#notes").hidden = !about.notes.length;
  fill(find("#notes pre"), about.notes.join("\n\n"));
  fill(find("#status"), `${count(about.rows)} rows · ${count(about.features.length)} features`);
  render();
});

function render() {
  const open = known.workspace.models[state.model] !== undefined && known.workspace.tables[state.table] !== undefined;
  find("#welcome").hidden = open;
  find("#app").hidden = find("#tabs").hidden = find("#status").hidden = !open;
  if (!open) return opening.render();
  describe(subject());
  const ready = described === JSON.stringify(subject());
  for (const tab of tabs) {
    const chosen = tab.dataset.view === state.view;
    tab.setAttribute("aria-selected", chosen);
    tab.tabIndex = chosen ? 0 : -1;
    find(`#${tab.dataset.view}`).hidden = !(chosen && ready);
  }
  config.render(ready);
  if (!ready) return;
  for (const view of VIEWS[state.view]) view.render();
  faithfulness.render();
}

tabs.forEach((tab, position) => {
  tab.addEventListener("click", () => update({ view: tab.dataset.view }));
  onArrows(tab, (right) => {
    const next = tabs.at((position + right) % tabs.length);
    next.focus();
    next.click();
  });
});
find("#notice button").addEventListener("click", () => notify(""));

try {
  known.workspace = await ask("workspace");
  onChange(render);
  const { models, tables, start } = known.workspace;
  const chosen = state.model !== null || state.table !== null;
  // A link from an earlier run may name uploads that are gone.
  const lost = state.model >= Math.max(models.length, 1) || state.table >= Math.max(tables.length, 1);
  update(lost ? { ...NEW_SUBJECT, ...start } : chosen ? {} : start);
} catch (error) {
  notify(error.message);
}
