// The selection, which lives in the URL's fragment. Views read `state`, and change it only through `update`.

const DEFAULTS = {
  view: "overview",
  model: null,
  table: null,
  target: null,
  output: null,
  explainer: "shap",
  kind: "linear",
  sampler: "lemon",
  kernel: "gaussian",
  width: null,
  samples: 2000,
  features: [],
  only: false,
  wide: false,
  row: null,
  edits: {},
  brushes: {},
  strategy: null,
  search: "",
  sort: "risk",
  ascending: false,
  page: 0,
  selected: false,
  threshold: null,
  fn: null,
  fp: null,
  basis: "",
};
const VIEWS = ["overview", "row", "review", "decision"];
const isText = (name) => name === "target" || typeof DEFAULTS[name] === "string";
const defaults = (...names) => Object.fromEntries(names.map((name) => [name, DEFAULTS[name]]));

/** What no longer means anything once the explanations, the class, or the model or table change. */
export const NO_SELECTION = defaults("brushes", "strategy", "selected", "page");
export const NEW_CLASS = { ...NO_SELECTION, ...defaults("threshold", "fn", "fp") };
export const NEW_SUBJECT = {
  ...NEW_CLASS,
  ...defaults("target", "output", "explainer", "features", "only", "row", "edits", "search", "sort", "basis"),
};

export const state = read();
/** `workspace` is what is open; `about` describes the chosen model and table; `dragging` holds during a drag. */
export const known = { workspace: null, about: null, dragging: false };

let listener = () => {};
let pendingWrite;

function read() {
  const found = { ...DEFAULTS };
  for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
    if (!Object.hasOwn(DEFAULTS, name)) continue;
    try {
      const value = isText(name) ? text : JSON.parse(text);
      if (isText(name) || value.constructor === (DEFAULTS[name] ?? 0).constructor) found[name] = value;
    } catch {
      // A damaged part of a link falls back on its default.
    }
  }
  found.brushes = Object.fromEntries(Object.entries(found.brushes).filter(([, ends]) => Array.isArray(ends)));
  return VIEWS.includes(found.view) ? found : { ...found, view: VIEWS[0] };
}

function write(method) {
  const changed = Object.entries(state).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(DEFAULTS[name]),
  );
  const pairs = changed.map(([name, value]) => [name, isText(name) ? value : JSON.stringify(value)]);
  history[method](null, "", `#${new URLSearchParams(pairs)}`);
}

export function update(changes, { dragging = false } = {}) {
  const moved = "view" in changes && changes.view !== state.view;
  clearTimeout(pendingWrite);
  if (moved) write("replaceState");
  Object.assign(state, changes);
  known.dragging = dragging;
  // Browsers limit how often the address may change, so a drag writes it only when it rests.
  if (dragging) pendingWrite = setTimeout(write, 200, "replaceState");
  else write(moved ? "pushState" : "replaceState");
  listener();
}

export function onChange(render) {
  listener = render;
  addEventListener("popstate", () => update(read()));
}

export const without = (object, name) => Object.fromEntries(Object.entries(object).filter(([key]) => key !== name));
export const openRow = (row, view = state.view) => update({ row, edits: {}, view });

export const output = () => state.output ?? known.about.output;
export const row = () => state.row ?? known.about.row;
export const threshold = () => state.threshold ?? known.about.thresholds[output()];
export const hasSelection = () => state.strategy !== null || Object.keys(state.brushes).length > 0;

// The parts of a request. Each view sends only those that it depends on, so it reloads only when they change.
export const subject = () => ({ model: state.model, table: state.table, target: state.target });
export const theCase = () => ({ ...subject(), output: output(), row: row(), edits: state.edits });
export const selection = () => ({ brushes: state.brushes, strategy: state.strategy });

export function sampling() {
  const { kind, sampler, kernel, width, samples } = state;
  return { kind, sampler, kernel, width, samples, vary: state.only ? state.features : [] };
}

export const explainer = () => ({ explainer: state.explainer, ...(state.explainer === "surrogate" ? sampling() : {}) });
export const everyRow = () => ({ ...subject(), output: output(), ...explainer() });
