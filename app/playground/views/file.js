// A file of observations: its name, how it is read, and which of its sequences is shown.

import { parametersOf } from "../api.js";
import { fileAsRead, fileOf } from "../files.js";
import { edit } from "../session.js";
import { state, watch } from "../store.js";
import { count, plural } from "../text/format.js";
import { $, html, note, tellAll } from "./dom.js";
import { fieldsFor, setValues, valuesIn } from "./fields.js";

const MOST_OFFERED = 5_000;

const [form, chooser] = [$("#reading form"), $("#sequence select")];

export function showFile() {
  watch(["file", "observations", "preview"], drawName);
  watch(["file", "observations", "reading", "fault"], drawReading);
  watch(["decoding", "uncharted", "preview"], drawSequences);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", () => edit({ reading: valuesIn(form) }));
  chooser.addEventListener("change", () => edit({ sequence: chooser.selectedIndex }));
}

function drawName({ file, preview }) {
  $("#observations .editor").hidden = Boolean(file);
  $("#file-name").hidden = !file;
  const size = preview?.columns.length
    ? `${plural(preview.rows, "row")}, ${plural(preview.columns.length, "column")}`
    : preview?.format;
  $("#file-name").replaceChildren(html("b", {}, file?.name), note(size));
}

async function drawReading({ fault }) {
  $("#reading").hidden = !fileOf(state);
  if ($("#reading").hidden) return;
  if (fault?.code === "bad_file" && fault.message.includes("--")) $("#reading").open = true;
  if (!form.length) {
    // Whatever stops this stops the file's own request too, which reports it.
    form.replaceChildren(...fieldsFor(await parametersOf("/files/columns").catch(() => [])));
  }
  if (!form.contains(document.activeElement)) setValues(form, state.reading);
}

function drawSequences({ preview, sequence }) {
  const names = fileAsRead()?.names ?? [];
  $("#sequence").hidden = names.length < 2;
  chooser.replaceChildren(...names.slice(0, MOST_OFFERED).map((name) => html("option", {}, name)));
  $("#sequence .note").textContent = `of ${count(names.length)}`;
  chooser.selectedIndex = sequence;
  tellAll($("#file-notes"), fileAsRead()?.notes ?? preview?.notes ?? []);
}
