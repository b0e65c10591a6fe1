// Building elements. Children that are strings become text nodes, so users' text is never read as markup.

export const find = (selector, within = document) => within.querySelector(selector);

function build(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value === null || value === undefined || value === false) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export const html = (tag, properties = {}, ...children) => build(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/** Replace an element's children. Arrays are flattened, and null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(
    ...children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false),
  );
  return element;
}

/** Text that is cut short where it does not fit, and shown whole on hover. Long names often differ only at the end, so that stays. */
export function clipped(text, tag = "span") {
  const letters = [...(text ?? "")];
  if (letters.length <= 16) return html(tag, { class: "clip", title: text }, text);
  const [head, tail] = [letters.slice(0, -5), letters.slice(-5)].map((part) =>
    html("span", { class: "clip" }, part.join("")),
  );
  return html(tag, { class: "clip ends", title: text }, head, tail);
}

/** A name for two short lines: it may wrap between the words of its snake_case or CamelCase, and a long one loses its middle. */
export function breakable(name) {
  const parts =
    name.length > 24 ? [`${name.slice(0, 11)}…`, name.slice(-11)] : name.split(/(?<=[_.])|(?<=[a-z])(?=[A-Z])/);
  return parts.map((part) => [part, html("wbr")]);
}

export const empty = (text) => html("p", { class: "empty" }, text);

/** Set a control's value, unless the user is typing in it. */
export function show(control, value) {
  if (control !== document.activeElement || !control.matches("input:not([type=range])")) control.value = value ?? "";
}

/** Give a select these [value, label] pairs, keeping its elements if they have not changed. */
export function offer(select, pairs, value) {
  const key = JSON.stringify(pairs);
  if (select.dataset.key !== key)
    fill(
      select,
      pairs.map(([option, label]) => html("option", { value: option }, label)),
    );
  select.dataset.key = key;
  select.value = value ?? "";
}

/** Call `redraw` whenever the element's width changes while it is shown. */
export function onResize(element, redraw) {
  let width = 0;
  new ResizeObserver(() => {
    if (!element.clientWidth || element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(() => redraw());
  }).observe(element);
}

/** Follow a drag that starts in `element`. `move` gets shares of its width and height, and "start", "move" or "end". */
export function onDrag(element, move) {
  const report = (event, phase) => {
    const box = element.getBoundingClientRect();
    const share = (offset, size) => Math.min(1, Math.max(0, offset / size));
    move(share(event.clientX - box.left, box.width), share(event.clientY - box.top, box.height), phase);
  };
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    report(event, "start");
  });
  for (const [type, phase] of [
    ["pointermove", "move"],
    ["pointerup", "end"],
  ]) {
    element.addEventListener(type, (event) => element.hasPointerCapture(event.pointerId) && report(event, phase));
  }
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

/** Call `step(right, up, event)` for each arrow key. */
export function onArrows(element, step) {
  element.addEventListener("keydown", (event) => {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    step(...ARROWS[event.key], event);
  });
}
