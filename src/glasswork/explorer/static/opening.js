// The welcome page, the example and uploads.

import { ask, notify } from "./api.js";
import { fill, find } from "./dom.js";
import { NEW_SUBJECT, known, state, update } from "./state.js";

const limit = () => `${known.workspace.limits.upload / 2 ** 20} MB`;

export function render() {
  const { models, tables } = known.workspace;
  fill(find("#limit"), `Each may be up to ${limit()}.`);
  fill(find("#model-ready"), models[state.model] && `✓ ${models[state.model]}`);
  fill(find("#table-ready"), tables[state.table] && `✓ ${tables[state.table].name}`);
}

async function open(buttons, label, route, body) {
  const labels = buttons.map((button) => button.textContent);
  for (const button of buttons) Object.assign(button, { disabled: true, textContent: label });
  notify("");
  try {
    const opened = await ask(route, body);
    known.workspace = await ask("workspace");
    // A study brings a sample of rows, so it can be explored before a table is uploaded.
    const table = state.table ?? (known.workspace.tables.length ? 0 : null);
    update({ ...NEW_SUBJECT, table, ...opened });
  } catch (error) {
    notify(error.message);
  }
  buttons.forEach((button, at) => Object.assign(button, { disabled: false, textContent: labels[at] }));
}

find("#example").addEventListener("click", (event) => open([event.target], "Fitting the model…", "example"));

for (const kind of ["model", "table"]) {
  const [input, buttons] = [find(`#${kind}-file`), [...document.querySelectorAll(`[data-upload=${kind}]`)]];
  for (const button of buttons) button.addEventListener("click", () => input.click());
  input.addEventListener("change", async () => {
    const [file] = input.files;
    if (!file) return;
    if (file.size > known.workspace.limits.upload)
      notify(`${file.name} is over the limit of ${limit()}. Name it on the command line instead.`);
    else await open(buttons, "Reading…", `upload/${kind}?${new URLSearchParams({ name: file.name })}`, file);
    input.value = "";
  });
}
