// From the inputs to a decoding, or to a fault with its place.

import { decode } from "./api.js";
import { Decoding } from "./decoding.js";
import { asFault, Fault, inField } from "./fault.js";
import { decodeFile, fileOf, readSequence, refreshPreview } from "./files.js";
import { advance } from "./history.js";
import { readModel, readOptions } from "./inputs.js";
import { latestOnly, state, update, watch } from "./store.js";
import { spanOf } from "./text/json.js";
import { readObservations } from "./text/observations.js";

const PARTS = ["trellis", "backpointers", "segments", "marginals", "confidence", "log_likelihood"];
const PROBLEM = ["model", "observations", "options", "file", "reading", "sequence"];

// What other observations do away with.
const NO_DATA = { file: null, reading: {}, sequence: 0, plan: null, fit: null, pins: {} };

const tasks = latestOnly();
let shown = []; // the values of PROBLEM that the decoding on show came from

export function startSession() {
  watch([...PROBLEM, "pins"], decodeAgain);
  watch(["key"], ({ fault }) => fault?.retry());
}

/** Replace inputs with those that `fetchChanges` gives, unless the user has moved on by then. */
export function load(fetchChanges) {
  update({ busy: true });
  return tasks(async (signal) => {
    try {
      const changes = await fetchChanges(signal);
      signal.throwIfAborted();
      advance({ ...("observations" in changes && NO_DATA), ...changes });
    } catch (error) {
      fail(error, () => load(fetchChanges), signal);
    }
  });
}

/** Change inputs in place, as typing does. Pins belong to the observations that they were set on. */
export function edit(changes) {
  const moved = ["observations", "reading", "sequence"].some((field) => field in changes);
  update({ ...(moved && { sequence: 0, pins: {} }), ...changes, edited: true });
}

/** Pin a step to a state; pinning it to the same one again sets it free. */
export function togglePin(step, pinned) {
  const { [step]: before, ...others } = state.pins;
  update({ pins: before === pinned ? others : { ...others, [step]: pinned } });
}

export function decodeAgain() {
  update({ busy: true });
  tasks(async (signal) => {
    let sequence;
    try {
      const file = fileOf(state);
      if (!state.model.trim()) update({ decoding: null, uncharted: null, selected: null });
      await refreshPreview(signal);
      signal.throwIfAborted();
      if (!state.model.trim()) return show(null);
      const [model, { options, wishes }] = [readModel(), readOptions()];
      sequence = file ? await readSequence(signal) : await typedSequence(model, signal);
      const { allowed_states, transcript, ...others } = options; // A file's fields hold these two.
      const { example, observations, decoding } = state;
      show(
        new Decoding({
          ...(await solve({ model, ...(file ? others : options), ...sequence.fields }, signal)),
          wishes,
          file: sequence.file,
          words: example?.observations === observations && example.words,
          before: PROBLEM.every((field, i) => state[field] === shown[i]) ? decoding : null,
        }),
      );
    } catch (error) {
      signal.throwIfAborted();
      // The charts need far more than the labelled file does, which may thus still be had.
      if (sequence?.file && error.status === 413) return show(null, sequence.file);
      fail(await inFile(error, signal), decodeAgain, signal, sequence);
    }
  });
}

/** A fault at a step, as the service reports it when it decodes the whole file: with its line. */
async function inFile(error, signal) {
  if (!fileOf(state) || error.step === undefined || error.field) return error;
  return decodeFile([], signal).then(() => error, asFault);
}

/** The model decides how the text is read, so a fault in the model is reported first. */
async function typedSequence(model, signal) {
  try {
    return inField("observations", () => readObservations(state.observations, model));
  } catch (fault) {
    await decode({ model, observations: [], include: [] }, signal);
    throw fault;
  }
}

/** With pins, the request is first tried without: what fails only after that is their doing. */
async function solve(free, signal) {
  const include = free.model?.tag_scheme ? [...PARTS, "entities"] : PARTS;
  const ask = (request) => decode({ ...request, include, arrays: "packed" }, signal);
  const pins = Object.entries(state.pins).map(([step, pinned]) => [step, [pinned]]);
  if (!pins.length) return { request: free, answer: await ask(free) };
  const { log_likelihood } = await decode({ ...free, include: ["log_likelihood"] }, signal);
  const allowed_states = { ...free.allowed_states, ...Object.fromEntries(pins) };
  const request = { ...free, allowed_states };
  return { request, answer: await ask(request).catch(blamePins), unpinned: log_likelihood };
}

function blamePins(error) {
  const { status, code, step, message } = asFault(error);
  if (status !== 422) throw error;
  const detail = code === "no_path" ? "No possible path obeys them all." : message;
  throw new Fault({ title: "The pins cannot hold", detail, code, step, field: "pins" });
}

/** The user's place is kept while the trellis keeps its size. */
function show(decoding, uncharted = null) {
  const size = (one) => `${one?.steps}×${one?.names.length}`;
  const place = size(decoding) !== size(state.decoding) && { selected: null, firstStep: 0 };
  shown = PROBLEM.map((field) => state[field]);
  update({ decoding, uncharted, fault: null, busy: false, ...place });
}

function fail(error, retry, signal, sequence) {
  signal.throwIfAborted();
  const fault = asFault(error);
  update({ fault: Object.assign(fault, { retry }, placeOf(fault, sequence)), busy: false });
}

/** The service's pointer or step as a place in an editor. */
function placeOf({ field, pointer = "", step }, sequence) {
  if (field) return {};
  const [, name, ...path] = pointer
    .split("/")
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  if (name === "model") return { field: "model", span: spanOf(state.model, path) };
  if (!sequence) return {};
  const span = state.options.trim() && name && spanOf(state.options, [name, ...path]);
  if (span) return { field: "options", span };
  if (name !== "observations" && step === undefined) return {};
  const place = name === "observations" && path.length ? path : [step];
  return { field: "observations", span: sequence.spanOf?.(place) };
}
