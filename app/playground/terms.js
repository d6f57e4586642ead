// What each cell's score is made of. The service works it out, when a cell is first inspected.

import { decode, unpack } from "./api.js";

/** A function from a cell to its { transition, emission, duration, final }. */
export async function fetchTerms(decoding, signal) {
  const body = { ...decoding.request, include: ["terms"], arrays: "packed" };
  const terms = unpack((await decode(body, signal)).terms);
  return (step, state, from) => {
    const [transition, emission, duration, final] = terms.subarray(
      4 * decoding.at(step, state, from),
    );
    return { transition, emission, duration, final };
  };
}
