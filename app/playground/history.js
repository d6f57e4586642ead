// The inputs live in the browser's history: an edit rewrites the entry, and a load adds one.

import { NO_INPUTS, state, update, watch } from "./store.js";

const FIELDS = Object.keys(NO_INPUTS);
let saved = true;

/** `openAddress` is called for an entry that holds no inputs yet, such as a link that was followed. */
export function followHistory(openAddress) {
  const restore = () => (history.state ? show(history.state.inputs) : openAddress());
  update({ draft: history.state?.draft ?? null });
  watch(FIELDS, save);
  addEventListener("popstate", restore);
  addEventListener("beforeunload", (event) => saved || event.preventDefault());
  restore();
}

/** Change the inputs in a new entry, so that Back returns to the present ones. */
export function advance(changes) {
  const inputs = { ...inputsNow(), edited: false, ...changes };
  const address = `#${inputs.example?.name ?? ""}`;
  history[history.state ? "pushState" : "replaceState"](null, "", address);
  show(inputs);
}

/** The pins are copied, so that even equal inputs count as a change and are decoded. */
function show(inputs) {
  const draft = state.edited && wouldLose(state, inputs) ? inputsNow() : state.draft;
  update({ ...NO_INPUTS, ...inputs, pins: { ...inputs.pins }, draft });
}

/** Whether these inputs hold a text or a file that those do not. */
export function wouldLose(these, those) {
  const work = ({ model, observations, options, file }) => [model, observations, options, file?.id];
  return work(these).some((one, i) => one && one !== work(those)[i]);
}

const inputsNow = () => Object.fromEntries(FIELDS.map((field) => [field, state[field]]));

/** Browsers limit an entry's size. Past that, they are made to ask before the page is left. */
function save() {
  try {
    history.replaceState({ inputs: inputsNow(), draft: state.draft }, "");
    saved = true;
  } catch {
    saved = false;
  }
}
