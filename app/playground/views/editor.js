// A text area for one field of the store, which marks the place of a fault.

import { edit, load } from "../session.js";
import { state, watch } from "../store.js";
import { count } from "../text/format.js";
import { $, html, say } from "./dom.js";

const LONGEST = 60_000; // characters; browsers lay out longer texts too slowly to type in
const EXCERPT = 2_000;
const PAUSE = 250; // milliseconds without typing before an edit counts

export function showEditor(field) {
  const card = $(`#${field}`);
  const [area, backdrop, clear] = [$("textarea", card), $("pre", card), $(".clear", card)];
  let timer, drawn;

  /** An excerpt is only ever in the backdrop, so that it cannot become the field's text. */
  function draw() {
    const text = state[field];
    const fault = state.fault?.field === field ? state.fault : null;
    const [start, end] = fault?.span ?? [0, 0];
    const long = text.length > LONGEST;
    const from = long ? Math.max(0, start - EXCERPT / 2) : 0;
    const shown = long ? text.slice(from, from + EXCERPT) : text;
    if (text !== drawn && text !== area.value) area.value = long ? "" : text; // It moves the caret.
    drawn = text;
    area.hidden = area.disabled = long;
    area.ariaInvalid = Boolean(fault);
    $(".excerpt", card).hidden = !long;
    clear.hidden = !text && !(field === "observations" && state.file);
    say($(".fault", card), fault && placeOf(fault, text) + fault.message);
    if (fault) area.closest("details")?.setAttribute("open", "");
    if (!fault?.span || state.busy) return backdrop.replaceChildren(`${shown}\n`);
    const mark = html("mark", {}, shown.slice(start - from, end - from));
    backdrop.replaceChildren(shown.slice(0, start - from), mark, `${shown.slice(end - from)}\n`);
    if (document.activeElement !== area) {
      const frame = backdrop.parentElement;
      frame.scrollTop = mark.offsetTop - backdrop.offsetTop - frame.clientHeight / 3;
    }
  }

  function commit() {
    if (!timer) return;
    timer = clearTimeout(timer);
    edit({ [field]: area.value });
  }

  area.addEventListener("input", () => {
    if (area.hidden) return; // Undo reaches even a hidden text area.
    backdrop.replaceChildren(`${area.value}\n`);
    clearTimeout(timer);
    timer = setTimeout(commit, PAUSE);
  });
  area.addEventListener("blur", commit);
  addEventListener("beforeunload", commit);
  addEventListener("popstate", () => (timer = clearTimeout(timer)));
  clear.addEventListener("click", async () => {
    await load(() => ({ [field]: "" }));
    area.focus();
  });

  // Nothing is drawn over what the user is still typing.
  watch([field, "fault", "busy"], () => timer || draw());
}

/** Put the caret at the place of a fault. */
export function revealFault({ field, span }) {
  const area = $(`#${field} textarea`);
  $(`#${field} details`).open = true; // For observations, those are the ways to read a file.
  if (span && !area.hidden) area.setSelectionRange(...span);
  area.focus();
  ($(`#${field} mark`) ?? $(`#${field} .fault`)).scrollIntoView({ block: "center" });
}

function placeOf({ span, step }, text) {
  if (step !== undefined && span) return `Step ${count(step)}: `;
  return span ? `Line ${count(text.slice(0, span[0]).split("\n").length)}: ` : "";
}
