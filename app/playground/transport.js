// Requests to the service: the key, refusals, and telling a slow service from a silent one.

import { Fault } from "./fault.js";
import { state, update } from "./store.js";

const ROOT = new URL("..", import.meta.url);
const OVERDUE = 3_000; // milliseconds before the user is told of a wait
const SILENT = 15_000; // for the service to show that it lives

export const address = (path) => new URL(path, ROOT).href;

/** { content, headers } of the answer, whose content is a Blob. A refusal is thrown as a Fault. */
export async function send(method, path, { body, headers, signal } = {}) {
  const key = state.key && { Authorization: `Bearer ${state.key.secret}` };
  const [silence, answered] = [new AbortController(), new AbortController()];
  const timer = setTimeout(() => keepWatch(answered.signal, silence), OVERDUE);
  const response = await fetch(address(path), {
    method,
    body,
    headers: { ...key, ...headers },
    signal: AbortSignal.any([silence.signal, signal].filter(Boolean)),
  }).catch(() => null);
  const content = await response?.blob().catch(() => null);
  clearTimeout(timer);
  answered.abort();
  const problem = !response?.ok && (await jsonOf(content).catch(() => null));
  signal?.throwIfAborted();
  if (content && response.ok) return { content, headers: response.headers };
  const detail = `The service ${silence.signal.aborted ? "does not answer" : "cannot be reached"}.`;
  const fault = new Fault(problem?.detail ? problem : { title: "No answer", detail, status: 503 });
  if (fault.status === 401) update({ keyRefusal: fault });
  throw fault;
}

export const jsonOf = async (content) => JSON.parse(await content.text());

/** A request may take as long as it likes, provided that the service answers probes meanwhile. */
async function keepWatch(answered, silence) {
  update({ overdue: state.overdue + 1 });
  answered.addEventListener("abort", () => update({ overdue: state.overdue - 1 }));
  while (!answered.aborted) {
    const timer = setTimeout(() => silence.abort(), SILENT);
    await fetch(address("health/live"), { signal: answered }).catch(() => null);
    clearTimeout(timer);
    await new Promise((resume) => setTimeout(resume, OVERDUE));
  }
}
