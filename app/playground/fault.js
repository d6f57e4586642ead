/** Something that the user can put right: the service's problem document, or one of the page's.
 *
 * `field` names the input at fault, and `span` is the [start, end) of the place in its text.
 * `retry` repeats the action that failed.
 */
export class Fault extends Error {
  constructor({ detail, ...rest }) {
    super(detail);
    Object.assign(this, rest);
  }
}

/** The error as a Fault. An abort is thrown on, and a bug is shown too, so that no wait is endless. */
export function asFault(error) {
  if (error instanceof Fault) return error;
  if (error.name === "AbortError") throw error;
  reportError(error);
  return new Fault({ title: "The page failed", detail: error.message });
}

/** What `read` returns; a fault in it is laid at this editor. */
export function inField(field, read) {
  try {
    return read();
  } catch (error) {
    throw Object.assign(asFault(error), { field });
  }
}
