/** Something that the user can put right: the service's problem document, or one of the page's.
 *
 * `field` names the editor at fault, and `span` is the [start, end) of the place in its text.
 */
export class Fault extends Error {
  constructor({ detail, ...rest }) {
    super(detail);
    Object.assign(this, rest);
  }
}

/** The error if it is a Fault. Any other is an abort or a bug, and is thrown on. */
export function asFault(error) {
  if (error instanceof Fault) return error;
  throw error;
}

/** What `read` returns; a fault in it is laid at this editor. */
export function inField(field, read) {
  try {
    return read();
  } catch (error) {
    throw Object.assign(asFault(error), { field });
  }
}
