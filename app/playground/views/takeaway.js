// The labelled file, the model, and the commands that make the same.

import { asFault } from "../fault.js";
import { decodeFile, decodingQuery, fileAsRead, fileOf, pinsApply } from "../files.js";
import { state, watch } from "../store.js";
import { asPath, statepath } from "../text/commands.js";
import { strict } from "../text/json.js";
import { copyText, download } from "./carrying.js";
import { $, say } from "./dom.js";

const card = $("#takeaway");
const [form, help] = [$("form", card), $("#takeaway-help")];

export function showTakeaway() {
  watch(["decoding", "uncharted"], draw);
  form.addEventListener("change", draw);
  $("#download").addEventListener("click", downloadStates);
  for (const button of document.querySelectorAll(".save")) {
    button.addEventListener("click", () =>
      download(`${strict(state.model).trim()}\n`, modelName()),
    );
  }
  $("#copy-commands").addEventListener("click", async () => {
    help.textContent = await copyText(commands(), $("#commands"), `Run them beside ${needed()}.`);
  });
}

const stem = () => fileOf(state).name.replace(/(.)\.\w+(\.b?gz)?$/i, "$1");
const modelName = () => (fileOf(state) ? `${stem()}.model.json` : "model.json");
const statesName = (suffix) => `${stem()}.states${suffix}`;
const isFitted = () => state.fit?.model === state.model;
const included = () => [...new FormData(form)];

function needed() {
  const data = state.file ? state.file.name : `the observations, saved as ${fileOf(state).name}`;
  return isFitted() ? data : `the model and ${data}`;
}

function draw() {
  if (!fileAsRead()) return;
  const unpinned = state.decoding?.pinned && !pinsApply() ? " Your pins are left out." : "";
  help.textContent = `The whole file with its states, from here or from the command line.${unpinned}`;
  $("#commands").textContent = commands();
  say($(".fault", card), null);
}

function commands() {
  const [data, model] = [asPath(fileOf(state).name), asPath(modelName())];
  const output = asPath(statesName(fileAsRead().suffix));
  const decode = statepath(
    ["decode", model, data],
    [...decodingQuery(), ...included(), ["output", output]],
  );
  const fit = isFitted() && statepath(["fit", data], [...state.fit.query, ["output", model]]);
  return fit ? `${fit}\n${decode}\n` : `${decode}\n`;
}

async function downloadStates() {
  const name = statesName(fileAsRead().suffix);
  card.ariaBusy = true;
  try {
    download(await decodeFile(included()), name);
    say($(".fault", card), null);
  } catch (error) {
    say($(".fault", card), asFault(error).message);
  }
  card.ariaBusy = false;
}
