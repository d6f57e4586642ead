// The dialog in which a model is registered, or a registered one picked.

import { call } from "../api.js";
import { asFault } from "../fault.js";
import { load, readModel, textsOf } from "../session.js";
import { latestOnly, state, update, watch } from "../store.js";
import { plural } from "../text/format.js";
import { $, html, note, say } from "./dom.js";

const dialog = $("#registry");
const [list, more, replace] = [$("ul", dialog), $("#registry-more"), $("#registry-replace")];
const listings = latestOnly();

const pathOf = (id) => `models/${encodeURIComponent(id)}`;

export function showRegistry() {
  $("#registry-open").addEventListener("click", () => {
    report(null);
    dialog.showModal();
    listPage();
  });
  watch(["key"], () => dialog.open && listPage());
  $(".close", dialog).addEventListener("click", () => dialog.close());
  $("#registry-id").addEventListener("input", () => report(null));
  $("form", dialog).addEventListener("submit", (event) => {
    event.preventDefault();
    register($("#registry-id").value.trim(), event.submitter === replace).catch(report);
  });
}

function report(error) {
  const fault = error && asFault(error);
  replace.hidden = fault?.status !== 412;
  say($(".fault", dialog), replace.hidden ? fault?.message : "A model has this id already.");
}

async function register(chosenId, replacing) {
  const [model, body] = [state.model, readModel()];
  const headers = replacing ? {} : { "If-None-Match": "*" };
  const { id } = await (chosenId
    ? call("PUT", pathOf(chosenId), { body, headers })
    : call("POST", "models", { body }));
  update({ registered: { id, model } });
  dialog.close();
}

function listPage(after) {
  if (!after) list.replaceChildren();
  more.hidden = true;
  listings(async (signal) => {
    const query = new URLSearchParams(after && { after });
    const { models, next } = await call("GET", `models?${query}`, { signal });
    list.append(...models.map(entry));
    if (!list.children.length)
      list.append(html("li", { class: "note" }, "None is registered yet."));
    more.hidden = !next;
    more.onclick = () => listPage(next);
  }).catch(report);
}

function entry({ id, kind, n_states }) {
  const about = note(`${kind}, ${plural(n_states, "state")}`);
  return html("li", {}, html("button", { onclick: () => pick(id) }, id, about));
}

function pick(id) {
  dialog.close();
  load(async (signal) => {
    const { model } = textsOf({ model: await call("GET", pathOf(id), { signal }) });
    return { model, registered: { id, model } };
  });
}
