// Talking to the server, and showing in each panel that it is loading or has failed.

import { find, html } from "./dom.js";
import { known } from "./state.js";

const token = new URLSearchParams(location.search).get("token") ?? "";
let urgentRequest = Promise.resolve();

/** POST `body`, a file or anything that JSON can hold, and give the answer. */
export async function ask(route, body = {}, signal = undefined) {
  const request = {
    method: "POST",
    headers: { "X-Token": token },
    body: body instanceof File ? body : JSON.stringify(body),
    signal,
  };
  const response = await fetch(`api/${route}`, request).catch((error) => {
    throw signal?.aborted ? error : new Error("The explorer's server does not answer. Is it still running?");
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

/** Show an error in a panel, in place of figures that no longer apply; or, with none, take it away. */
export function fail(panel, error, retry) {
  find(":scope > .error", panel)?.remove();
  panel.classList.toggle("failed", Boolean(error));
  if (!error) return;
  const again = html("button", { class: "link", onclick: retry }, "Try again");
  find(":scope > .content", panel).before(html("p", { class: "error", role: "alert" }, error.message, " ", again));
}

/** A message about the whole page. */
export function notify(text) {
  find("#notice").hidden = !text;
  find("#notice span").textContent = text;
}

/**
 * Gives `load(request)`, which draws the answer to the latest request.
 *
 * One request is under way at a time. Of those made meanwhile only the last is sent, and an answer that has been
 * overtaken is dropped, except during a drag, when it is the best there is. Other channels wait for an `urgent` one.
 */
export function channel(route, panel, draw, { urgent = false } = {}) {
  let [wanted, running] = [null, false];

  async function run() {
    running = true;
    panel.setAttribute("aria-busy", "true");
    for (let sent = null; sent !== wanted;) {
      if (!urgent) await urgentRequest;
      sent = wanted;
      const pending = ask(route, JSON.parse(sent));
      if (urgent) urgentRequest = pending.catch(() => {});
      try {
        const answer = await pending;
        if (sent !== wanted && !known.dragging) continue;
        fail(panel, null);
        draw(answer, JSON.parse(sent));
      } catch (error) {
        if (sent === wanted) fail(panel, error, () => running || run());
      }
    }
    panel.setAttribute("aria-busy", "false");
    running = false;
  }

  return (request) => {
    const text = JSON.stringify(request);
    if (text === wanted) return;
    wanted = text;
    if (!running) run();
  };
}
