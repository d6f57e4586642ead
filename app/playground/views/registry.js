// The dialog in which a model is registered, or a registered one picked or removed.

import { call, modelPath } from "../api.js";
import { asFault } from "../fault.js";
import { pickModel, readModel } from "../inputs.js";
import { load } from "../session.js";
import { latestOnly, state, update, watch } from "../store.js";
import { plural } from "../text/format.js";
import { $, html, note, say } from "./dom.js";

const dialog = $("#registry");
const [list, more, replace] = [$("ul", dialog), $("#registry-more"), $("#registry-replace")];
const listings = latestOnly();

export function showRegistry() {
  $("#registry-open").addEventListener("click", () => {
    dialog.showModal();
    listPage();
  });
  $("#registry-key").addEventListener("click", () => $("#key").showModal());
  watch(["key"], () => {
    if (!dialog.open) return;
    listPage();
    focusOn(null);
  });
  $(".close", dialog).addEventListener("click", () => dialog.close());
  $("#registry-id").addEventListener("input", () => report(null));
  $("form", dialog).addEventListener("submit", (event) => {
    event.preventDefault();
    register($("#registry-id").value.trim(), event.submitter === replace).catch(offerToReplace);
  });
}

function report(error) {
  const fault = error && asFault(error);
  replace.hidden = true;
  $("#registry-key").hidden = ![401, 403].includes(fault?.status);
  say($(".fault", dialog), fault?.message);
}

function offerToReplace(error) {
  if (error.status !== 412) return report(error);
  replace.hidden = false;
  say($(".fault", dialog), "A model has this id already.");
}

async function register(chosenId, replacing) {
  const [model, body] = [state.model, readModel()];
  const headers = replacing ? {} : { "If-None-Match": "*" };
  const { id, digest } = await (chosenId
    ? call("PUT", modelPath(chosenId), { body, headers })
    : call("POST", "models", { body }));
  update({ registered: { id, digest, model } });
  dialog.close();
}

function listPage(after) {
  report(null);
  if (!after) list.replaceChildren();
  listings(async (signal) => {
    const query = new URLSearchParams(after && { after });
    const { models, next } = await call("GET", `models?${query}`, { signal });
    const entries = models.map(entry);
    list.append(...entries);
    if (after) focusOn(entries[0]); // More may be about to vanish from under the focus.
    more.hidden = !next;
    more.onclick = () => listPage(next);
    $("#registry-empty").hidden = list.children.length > 0;
  }).catch(report);
}

const focusOn = (item) => (item ? $("button", item) : $("#registry-id")).focus();

function entry(model) {
  const { id, kind, n_states } = model;
  const about = note(`${kind}, ${plural(n_states, "state")}`);
  return html("li", {}, html("button", { onclick: () => pick(id) }, id, about), remover(model));
}

function pick(id) {
  dialog.close();
  load((signal) => pickModel(id, signal));
}

/** A button that asks once more, since other clients may be using the model. */
function remover({ id, digest }) {
  const button = html("button", { onclick: () => press().catch(report), onblur: () => arm(false) });
  let armed;

  function arm(now) {
    armed = now;
    button.textContent = armed ? "Remove for good" : "Remove";
    button.ariaLabel = `${button.textContent}: ${id}`;
    button.classList.toggle("danger", armed);
  }

  async function press() {
    if (!armed) return arm(true);
    await call("DELETE", modelPath(id), { headers: { "If-Match": `"${digest}"` } });
    const item = button.parentElement;
    focusOn(item.nextElementSibling ?? item.previousElementSibling);
    item.remove();
    $("#registry-empty").hidden = list.children.length > 0 || !more.hidden;
    // The document on the page may now be the only copy.
    if (state.registered?.id === id) update({ registered: null, edited: true });
  }

  arm(false);
  return button;
}
