// The service's public HTTP interface.

import { Fault } from "./fault.js";
import { state, update } from "./store.js";

const ROOT = new URL("..", import.meta.url);

const ARRAYS = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: globalThis.Float16Array,
  float32: Float32Array,
  float64: Float64Array,
};

export const address = (path) => new URL(path, ROOT).href;

/** The JSON that the service answers. A refusal is thrown as a Fault. */
export async function call(method, path, { body, headers, signal } = {}) {
  const key = state.key && { Authorization: `Bearer ${state.key.secret}` };
  const response = await fetch(address(path), {
    method,
    signal,
    headers: { "Content-Type": "application/json", ...key, ...headers },
    body: JSON.stringify(body),
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  signal?.throwIfAborted();
  if (!answer) {
    throw new Fault({ title: "No answer", detail: "The service cannot be reached.", status: 503 });
  }
  if (response.ok) return answer;
  const fault = new Fault(answer);
  if (response.status === 401) update({ keyRefusal: fault });
  throw fault;
}

export const decode = (body, signal) => call("POST", "decode", { body, signal });

let description;

/** What the OpenAPI document says of /decode: its examples, algorithms and optional parts. */
export async function decodeRoute() {
  description ??= call("GET", "openapi.json");
  const { paths, components } = await description.catch((error) => {
    description = null;
    throw error;
  });
  const { algorithm, include } = components.schemas.DecodeRequest.properties;
  return {
    examples: paths["/decode"].post.requestBody.content["application/json"].examples,
    algorithms: algorithm.enum,
    parts: include.anyOf[0].items.enum,
  };
}

/** A packed array as a flat typed array. */
export function unpack({ dtype, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const array = new ARRAYS[dtype](bytes.buffer);
  return typeof array[0] === "bigint" ? Float64Array.from(array, Number) : array;
}
