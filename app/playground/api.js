// The service's public HTTP interface.

import { jsonOf, send } from "./transport.js";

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

/** The JSON that the service answers to a JSON body. */
export async function call(method, path, { body, headers, signal } = {}) {
  headers = { "Content-Type": "application/json", ...headers };
  const { content } = await send(method, path, { body: JSON.stringify(body), headers, signal });
  const answer = content.size ? await jsonOf(content) : null;
  signal?.throwIfAborted();
  return answer;
}

export const modelPath = (id) => `models/${encodeURIComponent(id)}`;

/** A registered model's document, and the digest that tells whether the id still names it. */
export async function registeredModel(id, signal) {
  const { content, headers } = await send("GET", modelPath(id), { signal });
  return { model: await jsonOf(content), digest: headers.get("ETag").split('"')[1] };
}

export const decode = (body, signal) => call("POST", "decode", { body, signal });

let description;

function described() {
  description ??= call("GET", "openapi.json").catch((error) => {
    description = null;
    throw error;
  });
  return description;
}

/** The options that a route takes in its query, as OpenAPI describes them. */
export const parametersOf = async (path) => (await described()).paths[path].post.parameters;

/** What the OpenAPI document says of /decode: its examples, algorithms and optional parts. */
export async function decodeRoute() {
  const { paths, components } = await described();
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
