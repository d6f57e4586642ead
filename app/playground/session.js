// From the editors' texts to a decoding, or to a fault with its place.

import { call, decode } from "./api.js";
import { Decoding } from "./decoding.js";
import { asFault, inField } from "./fault.js";
import { latestOnly, state, update, watch } from "./store.js";
import { format } from "./text/format.js";
import { parse, spanOf } from "./text/json.js";
import { readObservations, writeObservations } from "./text/observations.js";

const PARTS = ["trellis", "backpointers", "segments", "marginals", "confidence", "log_likelihood"];

const decodings = latestOnly();
const loads = latestOnly();

export function startSession() {
  watch(["model", "observations", "pins", "registered", "key"], decodeAgain);
}

export const readModel = () => inField("model", () => parse(state.model ?? ""));

export function decodeAgain() {
  if (state.model === null) return;
  update({ busy: true });
  decodings(async (signal) => {
    let sequence;
    try {
      const model = readModel();
      sequence = await readSequence(model, signal);
      const request = { ...modelField(model), observations: sequence.values };
      const pins = Object.entries(state.pins).map(([step, pinned]) => [step, [pinned]]);
      if (pins.length) request.allowed_states = Object.fromEntries(pins);
      const include = model?.tag_scheme ? [...PARTS, "entities"] : PARTS;
      const answer = await decode({ ...request, include, arrays: "packed" }, signal);
      const words = state.example?.observations === state.observations && state.example.words;
      const decoding = new Decoding({ request, model, answer, words, note: sequence.note });
      update({ decoding, fault: null, busy: false, ...viewOf(decoding) });
    } catch (error) {
      update({ fault: placed(asFault(error), sequence), busy: false });
    }
  });
}

/** The model decides how the text is read, so a fault in the model is reported first. */
async function readSequence(model, signal) {
  try {
    return inField("observations", () => readObservations(state.observations ?? "", model));
  } catch (fault) {
    await decode({ ...modelField(model), observations: [], include: [] }, signal);
    throw fault;
  }
}

/** Replace inputs with those that `fetchChanges` gives, unless the user has moved on by then. */
export function load(fetchChanges) {
  return loads(async (signal) => {
    update({ busy: true });
    try {
      const changes = await fetchChanges(signal);
      signal.throwIfAborted();
      update({ ...changes, pins: "observations" in changes ? {} : { ...state.pins } });
    } catch (error) {
      signal.throwIfAborted();
      update({ fault: placed(asFault(error)), busy: false });
    }
  });
}

export async function sample(model, options, signal) {
  const body = { ...model, ...options };
  return (await call("POST", "sample", { body, signal })).observations.map(rounded);
}

/** A sampled step with fewer digits to read, and a lone number without its brackets. */
function rounded(value) {
  if (typeof value === "number") return Number.isInteger(value) ? value : +value.toPrecision(7);
  if (typeof value?.[0] !== "number") return value;
  return value.length === 1 ? rounded(value[0]) : value.map(rounded);
}

/** The editors' texts for the model and the observations of a request, where it has them. */
export const textsOf = ({ model, observations }) => ({
  ...(model && { model: format(model, 49) }),
  ...(observations && { observations: writeObservations(observations, model) }),
});

/** Pin a step to a state; pinning it to the same one again sets it free. */
export function togglePin(step, pinned) {
  const { [step]: before, ...others } = state.pins;
  update({ pins: before === pinned ? others : { ...others, [step]: pinned } });
}

/** How a request names the model: by its id for as long as its text is the registered one. */
export function modelField(model) {
  return state.registered?.model === state.model ? { model_id: state.registered.id } : { model };
}

/** The user's place is kept while the trellis keeps its size. */
function viewOf({ steps, names }) {
  const same = steps === state.decoding?.steps && names.length === state.decoding.names.length;
  return same ? {} : { selected: null, firstStep: 0 };
}

/** Turn the service's pointer or step into a place in an editor. */
function placed(fault, sequence) {
  const [, field, ...path] = (fault.pointer ?? "")
    .split("/")
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (field === "model") return Object.assign(fault, { field, span: spanOf(state.model, path) });
  if (sequence && (field === "observations" || fault.step !== undefined)) {
    const place = field === "observations" && path.length ? path : [fault.step];
    return Object.assign(fault, { field: "observations", span: sequence.spanOf(place) });
  }
  return fault;
}
