// The request to take away, with what the service answers to it.

import { obstacle, optionsFor } from "../algorithms.js";
import { address, decode, decodeRoute } from "../api.js";
import { asFault } from "../fault.js";
import { latestOnly, state, watch } from "../store.js";
import { curl, KEY_VARIABLE, python } from "../text/commands.js";
import { clip, format } from "../text/format.js";
import { $, html } from "./dom.js";

const LANGUAGES = { curl, python };
const LONGEST_SHOWN = 6_000;

const form = $("#options");
const trials = latestOnly();
let language = "curl";

export function showRequest() {
  watch(["decoding"], () => trials(refresh));
  form.addEventListener("change", () => trials(refresh));
  for (const button of document.querySelectorAll("[data-language]")) {
    button.addEventListener("click", () => copy(button.dataset.language));
  }
}

function request() {
  const chosen = new FormData(form);
  const options = optionsFor(chosen.get("algorithm") ?? "viterbi", state.decoding);
  return { ...state.decoding.request, ...options, include: chosen.getAll("include") };
}

const command = () => LANGUAGES[language](address("decode"), request(), Boolean(state.key));

async function refresh(signal) {
  if (!state.decoding.steps) return;
  $("#response").ariaBusy = true;
  let text;
  try {
    offerOptions(await decodeRoute(), state.decoding);
    $("#command").textContent = clip(command(), LONGEST_SHOWN);
    tell("It runs as it is.");
    text = format(await decode(request(), signal), 40);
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
  for (const option of select.options) option.disabled = obstacle(option.value, decoding);
  if (select.selectedOptions[0].disabled) select.value = "viterbi";
  $("[value=entities]", form).disabled = !decoding.model.tag_scheme;
}

async function copy(chosen) {
  language = chosen;
  const text = command();
  try {
    await navigator.clipboard.writeText(text);
    $("#command").textContent = clip(text, LONGEST_SHOWN);
    tell(chosen === "curl" ? "Copied. Paste it into a shell." : "Copied. It needs only Python.");
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP, other than those of localhost.
    $("#command").textContent = text;
    getSelection().selectAllChildren($("#command"));
    tell(document.execCommand("copy") ? "Copied." : "Selected below: copy it from there.");
  }
}

function tell(message) {
  $("#request-help").textContent =
    message + (state.key ? ` First set ${KEY_VARIABLE} to your key.` : "");
}
