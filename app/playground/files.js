// The service's routes for files. Their options are the command line's, as [name, value] pairs.

import { Fault } from "./fault.js";
import { readOptions } from "./inputs.js";
import { state, update } from "./store.js";
import { strict } from "./text/json.js";
import { isFileText } from "./text/observations.js";
import { jsonOf, send } from "./transport.js";

const PASTED = "observations.txt";

/** The file that was loaded, or one that holds pasted text; null for observations that are typed. */
export function fileOf({ file, observations }) {
  return file ?? (isFileText(observations) ? { name: PASTED, bytes: observations } : null);
}

/** Pairs for the options that are set. A list repeats its name. */
export const queryOf = (options) =>
  Object.entries(options).flatMap(([name, values]) =>
    [values ?? []].flat().map((one) => [name, one]),
  );

/** What makes a decoding of the whole file agree with the one on the page. */
export function decodingQuery(pins = pinsApply() && state.pins) {
  const { allowed_states, transcript, ...options } = readOptions().options;
  const limits = Object.entries({ ...allowed_states, ...pins });
  const allow = limits.map(([step, states]) => `${step}=${states}`);
  return queryOf({
    ...state.reading,
    ...options,
    allow,
    transcript: transcript?.join?.(" ") ?? transcript,
  });
}

/** What the service said of the file when it last read it for the model. */
export const fileAsRead = () => state.decoding?.file ?? state.uncharted;

/** A limit holds in every sequence of a file and counts rows, whereas pins were set on one. */
export const pinsApply = () => fileAsRead()?.whole;

let previewed; // { source, reading, preview }

/** Keep the store's `preview` current. A file that cannot be read in a new way keeps its old one. */
export async function refreshPreview(signal) {
  const [source, reading] = [state.file ?? state.observations, state.reading];
  const isSame = previewed?.source === source;
  try {
    if (!fileOf(state)) previewed = null;
    else if (!isSame || previewed.reading !== reading) {
      previewed = { source, reading, preview: await ask("columns", queryOf(reading), signal) };
    }
  } finally {
    if (!signal.aborted)
      update({ preview: previewed?.source === source ? previewed.preview : null });
  }
}

/** The chosen sequence as `fields` for /decode, and of its `file`: the `names` of all sequences,
 * this one's `times`, whether it is the `whole` file, the `suffix` of the answer, and `notes`. */
export async function readSequence(signal) {
  const query = [...decodingQuery({}), ["number", state.sequence]];
  const { fields, ...file } = await ask("read", query, signal, state.model);
  return { fields, file };
}

/** { model, report, laws, notes } */
export const fitFile = (query, signal) => ask("fit", query, signal);

/** The labelled file, as a Blob. */
export async function decodeFile(more, signal) {
  return (await post("decode", [...decodingQuery(), ...more], signal, state.model)).content;
}

async function ask(route, query, signal, model) {
  const answer = await jsonOf((await post(route, query, signal, model)).content);
  signal.throwIfAborted();
  return answer;
}

async function post(route, query, signal, model) {
  const [{ name, bytes }, body] = [fileOf(state), new FormData()];
  body.append("file", new Blob([bytes]), name);
  if (model) body.append("model", new Blob([strict(model)]));
  try {
    return await send("POST", `files/${route}?${new URLSearchParams(query)}`, { body, signal });
  } catch (error) {
    const inFile = error instanceof Fault && error.status === 422 && !error.pointer;
    throw Object.assign(error, inFile && route !== "fit" && { field: "observations" });
  }
}
