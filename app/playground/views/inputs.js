// The two editors, and the ways to fill them: from a file, or by sampling.

import { Fault } from "../fault.js";
import { pickModel, readModel, sample, textsOf } from "../inputs.js";
import { load } from "../session.js";
import { watch } from "../store.js";
import { count, plural } from "../text/format.js";
import { parse } from "../text/json.js";
import { writeObservations } from "../text/observations.js";
import { $ } from "./dom.js";
import { showEditor } from "./editor.js";

const LARGEST_FILE = 32 * 2 ** 20;

export function showInputs() {
  ["model", "observations", "options"].forEach(showEditor);
  for (const field of ["model", "observations"]) {
    const picker = $(`#${field} [type=file]`);
    $(`#${field} .load`).addEventListener("click", () => picker.click());
    picker.addEventListener("change", async () => {
      const [file] = picker.files;
      if (file) await load((signal) => readFile(file, field, signal));
      picker.value = "";
    });
  }

  $("#sample").addEventListener("submit", (event) => {
    event.preventDefault();
    const length = $("#sample-length").valueAsNumber;
    load(async (signal) => {
      const model = readModel();
      const observations = await sample(model, { length }, signal);
      return { observations: writeObservations(observations, model) };
    });
  });

  // On a phone the document would push the answer off the first screen.
  $("#model details").open = matchMedia("(width > 900px)").matches;

  watch(["decoding", "fault"], ({ decoding, fault }) => {
    const { steps, note, request, observations } = (!fault && decoding) || {};
    const missing = observations?.filter((value) => value === null).length;
    $("#observations-note").textContent = request
      ? `${plural(steps, "step")}${missing ? ` (${count(missing)} missing)` : ""}, read from ${note}.`
      : "Give values with spaces between them, CSV with a step on each line, or JSON. A ? is missing.";
    $("#sample").hidden = ["crf", "semi_crf"].includes(decoding?.model.kind) && !fault;
  });
  watch(["model", "registered"], ({ model, registered }) => {
    $("#model-note").textContent =
      registered?.model === model
        ? `Registered as “${registered.id}”. An edit applies to a copy.`
        : "Every edit is decoded at once.";
  });
  watch(["options"], ({ options }) => options && ($("#options details").open = true));
}

/** The changes that a file makes. One that holds a whole request fills every editor. */
async function readFile(file, field, signal) {
  const refuse = (detail) => new Fault({ title: "Unreadable file", detail });
  if (file.size > LARGEST_FILE) {
    throw refuse(`“${file.name}” is over 32 MB. Decode it with the command “statepath decode”.`);
  }
  const text = (await file.text()).replace(/\r\n?/g, "\n");
  if (/[\0\ufffd]/.test(text)) {
    throw refuse(`“${file.name}” is not UTF-8 text. Save it as CSV UTF-8, plain text or JSON.`);
  }
  let request;
  try {
    request = parse(text) ?? {};
  } catch {
    return { [field]: text }; // Its editor says what is wrong with it, if anything is.
  }
  const { model_id, ...fields } = request;
  if (!(model_id || fields.model || fields.observations)) return { [field]: text };
  return { ...textsOf(fields), ...(model_id && (await pickModel(model_id, signal))) };
}
