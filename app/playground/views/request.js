// The request to take away, with what the service answers to it.

import { obstacle, optionsFor } from "../algorithms.js";
import { decode, decodeRoute, registeredModel } from "../api.js";
import { asFault } from "../fault.js";
import { latestOnly, state, update, watch } from "../store.js";
import { curl, KEY_VARIABLE, python } from "../text/commands.js";
import { clip, format } from "../text/format.js";
import { address } from "../transport.js";
import { copyText } from "./carrying.js";
import { $, html } from "./dom.js";

const LANGUAGES = { curl, python };
const LONGEST_SHOWN = 6_000;

const form = $("#wishes");
const trials = latestOnly();
let language = "curl";
let granted; // the wishes that the form was last set to

export function showRequest() {
  watch(["decoding", "registered"], () => trials(refresh));
  form.addEventListener("change", () => trials(refresh));
  for (const button of document.querySelectorAll("[data-language]")) {
    button.addEventListener("click", () => copy(button.dataset.language));
  }
}

/** The model goes by its id for as long as its text is the registered one. */
function request() {
  const { decoding, registered } = state;
  const { model, ...sequence } = decoding.request;
  const chosen = new FormData(form);
  const algorithm = chosen.get("algorithm") ?? "viterbi";
  return {
    ...(registered?.model === state.model ? { model_id: registered.id } : { model }),
    ...sequence,
    ...optionsFor(algorithm, decoding),
    ...decoding.wishes,
    algorithm,
    include: chosen.getAll("include"),
  };
}

/** What the service answers. An id that names another model by now, or none, is given up. */
async function answer(signal) {
  const body = request();
  const outcome = await decode(body, signal).catch(asFault);
  const replaced = outcome.model_digest !== state.registered?.digest;
  if (body.model_id && replaced && (await isGone(state.registered, signal))) {
    update({ registered: null });
  }
  signal.throwIfAborted();
  return outcome instanceof Error ? `${outcome.title}. ${outcome.message}` : format(outcome, 40);
}

const isGone = ({ id, digest }, signal) =>
  registeredModel(id, signal).then(
    (found) => found.digest !== digest,
    (error) => asFault(error).status === 404,
  );

const command = () => LANGUAGES[language](address("decode"), request(), Boolean(state.key));

async function refresh(signal) {
  $("#response").ariaBusy = Boolean(state.decoding?.steps);
  if (!state.decoding?.steps) return;
  let text;
  try {
    const route = await decodeRoute();
    signal.throwIfAborted();
    offerOptions(route, state.decoding);
    $("#command").textContent = clip(command(), LONGEST_SHOWN);
    tell("It runs as it is.");
    text = await answer(signal);
  } catch (error) {
    text = `${asFault(error).title}. ${error.message}`;
  }
  $("#response").textContent = clip(text, LONGEST_SHOWN);
  $("#response").ariaBusy = false;
}

/** The choices come from OpenAPI. Those that do not apply to this model are switched off. */
function offerOptions({ algorithms, parts }, decoding) {
  const select = form.elements.algorithm;
  if (!select.length) {
    const box = (value) => html("input", { type: "checkbox", name: "include", value });
    select.append(...algorithms.map((name) => html("option", {}, name)));
    select.value = "viterbi";
    $("#parts").append(...parts.map((part) => html("label", {}, box(part), part)));
  }
  if (granted !== (granted = JSON.stringify(decoding.wishes))) {
    const { algorithm, include } = decoding.wishes;
    select.value = algorithms.includes(algorithm) ? algorithm : "viterbi";
    for (const box of form.elements.include) box.checked = include?.includes?.(box.value);
  }
  for (const option of select.options) option.disabled = obstacle(option.value, decoding);
  if (select.selectedOptions[0].disabled) select.value = "viterbi";
  $("[value=entities]", form).disabled = !decoding.model.tag_scheme;
}

async function copy(chosen) {
  language = chosen;
  const text = command();
  $("#command").textContent = clip(text, LONGEST_SHOWN);
  const next = chosen === "curl" ? "Paste it into a shell." : "It needs only Python.";
  tell(await copyText(text, $("#command"), next));
}

function tell(message) {
  $("#request-help").textContent =
    message + (state.key ? ` First set ${KEY_VARIABLE} to your key.` : "");
}
