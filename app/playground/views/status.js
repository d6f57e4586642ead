// Waiting, faults and pins: what is said about the results.

import { decodeAgain, togglePin } from "../session.js";
import { state, update, watch } from "../store.js";
import { count } from "../text/format.js";
import { $, html, note, say } from "./dom.js";
import { revealFault } from "./editor.js";

// The cards that not every decoding has.
const APPLIES = {
  takeaway: ({ file }) => Boolean(file),
  trellis: ({ scores }) => Boolean(scores),
};

export function showStatus() {
  watch(["busy"], ({ busy }) => ($("#results").ariaBusy = busy));
  watch(["overdue"], ({ overdue }) => ($("#overdue").hidden = !overdue));
  watch(["decoding", "uncharted", "fault", "busy"], drawCards);
  watch(["decoding"], arrange);
  watch(["fault"], drawFault);
  watch(["pins"], drawPins);
}

function drawCards({ decoding, uncharted, fault }) {
  say($("#waiting"), whyNoCharts(state));
  $("#results").classList.toggle("stale", Boolean(fault));
  for (const card of document.querySelectorAll(".result")) {
    const applies = decoding?.steps && (APPLIES[card.id]?.(decoding) ?? true);
    card.hidden = !(applies || (uncharted && card.id === "takeaway"));
    card.inert = Boolean(fault) && card.id !== "trellis"; // There a pin can be taken back.
  }
}

function whyNoCharts({ decoding, uncharted, fault, model, file, preview, busy }) {
  if (decoding) return !decoding.steps && "No observations yet. Type some, load a file, or sample.";
  if (uncharted) return "This sequence is too large to chart, but you can take the result away.";
  if (preview) return null; // The form for a fit stands in their place.
  if (busy) return "Decoding…";
  if (file && fault) return "Once the file can be read, its columns appear here.";
  return model.trim() ? "Nothing is decoded yet." : "No model yet. Write one, or load one.";
}

/** Whoever brings a file wants the overview first, and whoever types a few steps the trellis. */
function arrange({ decoding }) {
  const [timeline, next] = [$("#timeline"), $(decoding?.file ? "#takeaway" : "#compare")];
  if (timeline.nextElementSibling !== next) next.before(timeline);
}

function drawFault({ fault }) {
  $("#fault").hidden = !fault;
  if (!fault) return;
  const message = html("p", {}, html("b", {}, `${fault.title}. `), fault.message);
  const [label, onclick] = remedyFor(fault);
  $("#fault").replaceChildren(message, html("button", { onclick }, label));
}

function remedyFor(fault) {
  if (fault.status === 401) return ["Enter a key", () => $("#key").showModal()];
  if (fault.field === "pins") return ["Remove the pins", () => update({ pins: {} })];
  if (fault.field) return ["Show me", () => revealFault(fault)];
  return fault.status >= 500 ? ["Try again", fault.retry] : ["Dismiss", decodeAgain];
}

function drawPins({ pins }) {
  const buttons = Object.entries(pins).map(([step, pinned]) => {
    const label = `${pinned} at step ${count(+step)}`;
    const onclick = () => {
      togglePin(step, pinned);
      $("#trellis-grid").focus({ preventScroll: true });
    };
    return html("button", { onclick, "aria-label": `Unpin ${label}` }, `${label} ✕`);
  });
  $("#pins").hidden = !buttons.length;
  $("#pins").replaceChildren(note("Pinned"), ...buttons);
}
