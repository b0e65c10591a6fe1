// The configuration: table, model, class, explainer and features.

import { clipped, fill, find, html, offer, show } from "./dom.js";
import { number } from "./format.js";
import { clamp } from "./plot.js";
import { NEW_CLASS, NEW_SUBJECT, NO_SELECTION, known, output, state, update } from "./state.js";

const control = (name) => find(`#set-${name}`);
const numbered = (names) => names.map((name, at) => [at, name]);
const radios = [...control("explainer").querySelectorAll("input")];
let listed = null;

/** Change the surrogate. If it is the explainer, brushes on the old explanations go. */
const resample = (changes, options) =>
  update({ ...changes, ...(state.explainer === "surrogate" ? NO_SELECTION : {}) }, options);

export function render(ready) {
  const { workspace, about } = known;
  const columns = workspace.tables[state.table].columns;
  offer(control("model"), numbered(workspace.models), state.model);
  offer(control("table"), numbered(workspace.tables.map((table) => table.name)), state.table);
  offer(
    control("target"),
    [["", "None"], ...columns.map((name) => [name, name])],
    ready ? about.targets[output()] : state.target,
  );
  find("#settings").disabled = control("output").disabled = !ready;
  if (!ready) return;
  offer(control("output"), numbered(about.outputs), output());
  fill(find("[for=set-output]"), about.classifier ? "Class" : "Output");
  for (const radio of radios)
    Object.assign(radio, { checked: radio.value === state.explainer, disabled: !about.methods.includes(radio.value) });
  for (const name of ["kind", "sampler", "kernel", "samples"]) show(control(name), state[name]);
  control("samples").max = workspace.limits.samples;
  control("auto").checked = state.width === null;
  if (state.width !== null) showWidth(state.width);
  Object.assign(control("only"), { checked: state.only, disabled: !state.features.length });
  renderFeatures(about);
}

export function showWidth(width) {
  control("width").value = Math.log2(width);
  control("width").setAttribute("aria-valuetext", `${number(width)} standard deviations`);
  fill(find("#width-shown"), `${number(width)} σ`);
}

function renderFeatures(about) {
  if (listed !== about) {
    listed = about;
    const boxes = about.features.map(({ name }) =>
      html(
        "label",
        { class: "check" },
        html("input", { type: "checkbox", value: name, onchange: () => toggle(name) }),
        clipped(name),
      ),
    );
    fill(find("#feature-list"), boxes);
  }
  const filter = find("#feature-filter").value.toLowerCase();
  for (const label of find("#feature-list").children) {
    label.firstChild.checked = state.features.includes(label.firstChild.value);
    label.hidden = !label.firstChild.value.toLowerCase().includes(filter);
  }
  fill(find("#feature-count"), state.features.length ? `${state.features.length} chosen` : "automatic");
}

function toggle(name) {
  const features = state.features.includes(name)
    ? state.features.filter((other) => other !== name)
    : [...state.features, name];
  (state.only ? resample : update)({ features, only: state.only && features.length > 0 });
}

const width = () => +(2 ** control("width").value).toPrecision(3);
const CHANGES = {
  model: ({ value }) => update({ ...NEW_SUBJECT, model: +value }),
  table: ({ value }) => update({ ...NEW_SUBJECT, table: +value }),
  target: ({ value }) => update({ ...NO_SELECTION, target: value, sort: "risk", features: [], only: false, edits: {} }),
  output: ({ value }) => update({ ...NEW_CLASS, output: +value, sort: known.about.targets[value] ? state.sort : "risk" }),
  explainer: ({ value }) => update({ ...NO_SELECTION, explainer: value }),
  kind: ({ value }) => resample({ kind: value }),
  sampler: ({ value }) => resample({ sampler: value }),
  kernel: ({ value }) => resample({ kernel: value }),
  samples: (input) => resample({ samples: +(input.value = clamp(Math.round(input.value), +input.min, +input.max)) }),
  width: () => resample({ width: width() }),
  auto: ({ checked }) => resample({ width: checked ? null : width() }),
  only: ({ checked }) => resample({ only: checked }),
};
for (const [name, change] of Object.entries(CHANGES))
  control(name).addEventListener("change", (event) => change(event.target));
control("width").addEventListener("input", () => resample({ width: width() }, { dragging: true }));
find("#feature-filter").addEventListener("input", () => renderFeatures(known.about));
