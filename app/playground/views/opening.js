// Files that are picked or dropped: observations, a model, or a whole request.

import { Fault } from "../fault.js";
import { pickModel, textOf, textsOf } from "../inputs.js";
import { load } from "../session.js";
import { NO_INPUTS, state } from "../store.js";
import { parse } from "../text/json.js";
import { $ } from "./dom.js";

const LARGEST = 32 * 2 ** 20;

export function showOpening() {
  pickWith($("#own"), $("#examples [type=file]"), NO_INPUTS);
  pickWith($("#observations .load"), $("#observations [type=file]"), {});
  pickWith($("#model .load"), $("#model [type=file]"), {}, true);
  acceptDrops();
}

/** `start` holds the inputs that the file's own are laid over. */
function pickWith(button, picker, start, isModel = false) {
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", async () => {
    if (picker.files.length) await open(picker.files[0], start, isModel);
    picker.value = "";
  });
}

/** A dropped table starts afresh, unless it lands on the observations or the model is the user's. */
function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    $("#drop").hidden = false;
  });
  addEventListener("dragleave", (event) => ($("#drop").hidden = !event.relatedTarget));
  addEventListener("drop", (event) => {
    $("#drop").hidden = true;
    if (!hasFiles(event)) return;
    event.preventDefault();
    const borrowed = state.model === state.example?.model;
    const afresh = borrowed && !event.target.closest("#observations, #model");
    open(event.dataTransfer.files[0], afresh ? NO_INPUTS : {}, event.target.closest("#model"));
  });
}

const open = (file, start, isModel) =>
  load(async (signal) => ({ ...start, ...(await changesFrom(file, isModel, signal)) }));

/** A model or a request goes into the editors. The service reads any other file, as it is. */
async function changesFrom(file, isModel, signal) {
  const refuse = (cause) =>
    new Fault({ title: "Unreadable file", detail: `“${file.name}” ${cause}` });
  if (file.size > LARGEST) throw refuse("is over 32 MB. Use the command line for it.");
  const bytes = await file.arrayBuffer().catch(() => {
    throw refuse("cannot be opened. Pick a file, not a folder.");
  });
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  const { model_id, ...request } = objectIn(text);
  const { model, observations, sequences, kind } = request;
  const held = model_id ? await pickModel(model_id, signal) : model && { model: textOf(model) };
  if (held && observations) return { ...textsOf(request), ...held };
  if (held && !sequences) return held;
  if (!held && (isModel || kind)) {
    if (/[\0\ufffd]/.test(text)) throw refuse("is not JSON in UTF-8, as a model is.");
    return { model: text }; // Its editor says what is wrong with it, if anything is.
  }
  return {
    ...held,
    observations: "",
    file: { id: Date.now(), name: file.name, bytes },
    edited: true,
  };
}

function objectIn(text) {
  try {
    return /^\s*\{/.test(text) ? parse(text) : {};
  } catch {
    return {};
  }
}
