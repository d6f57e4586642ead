// The three editors, what is said under them, and sampling.

import { readModel, sample } from "../inputs.js";
import { load } from "../session.js";
import { watch } from "../store.js";
import { count, plural } from "../text/format.js";
import { writeObservations } from "../text/observations.js";
import { $, say } from "./dom.js";
import { showEditor } from "./editor.js";

const HELP = "Type values on one line, or paste JSON or a table with its header. A ? is missing.";

export function showInputs() {
  ["model", "observations", "options"].forEach(showEditor);

  $("#sample").addEventListener("submit", (event) => {
    event.preventDefault();
    const length = $("#sample-length").valueAsNumber;
    load(async (signal) => {
      const model = readModel();
      return { observations: writeObservations(await sample(model, { length }, signal), model) };
    });
  });

  // On a phone the document would push the answer off the first screen.
  $("#model details").open = matchMedia("(width > 900px)").matches;
  watch(["options"], ({ options }) => options && ($("#options details").open = true));

  watch(["decoding", "fault", "preview"], ({ decoding, fault, file }) => {
    const current = !fault && decoding;
    say($("#observations-note"), current ? counted(decoding) : !file && HELP);
    const generative = !["crf", "semi_crf"].includes(decoding?.model.kind);
    $("#sample").hidden = !generative || Boolean(file);
  });
  watch(["model", "registered"], ({ model, registered }) => {
    $("#model-note").parentElement.hidden = !model;
    $("#model-note").textContent =
      registered?.model === model
        ? `Registered as “${registered.id}”. An edit applies to a copy.`
        : "Every edit is decoded at once.";
  });
}

function counted({ steps, observations }) {
  const missing = observations.filter((value) => value === null).length;
  return `${plural(steps, "step")}${missing ? `, ${count(missing)} missing` : ""}.`;
}
