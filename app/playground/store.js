// Everything the page knows. Views change it through `update` and redraw through `watch`.

const secret = sessionStorage.getItem("key");

export const state = {
  // What the user gives.
  model: null, // the text of each editor
  observations: null,
  pins: {}, // step → state, by name if it has one
  key: secret && { secret }, // a new object at each entry, so that the same key is tried again
  example: null, // the example that the texts came from, with those texts
  registered: null, // { id, model }: the id that this text of a model is known by
  // What comes of it.
  busy: true,
  fault: null,
  decoding: null, // the last that succeeded
  keyRefusal: null,
  // Where the user is looking.
  selected: null, // { step, state }
  firstStep: 0, // of the trellis
};

const watchers = [];

/** Call `react` whenever one of these fields changes. */
export function watch(fields, react) {
  watchers.push({ fields, react });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((field) => changes[field] !== state[field]);
  Object.assign(state, changes);
  for (const { fields, react } of watchers) {
    if (fields.some((field) => changed.includes(field))) react(state);
  }
}

/** A runner of tasks in which each aborts the one before, so that no late answer is shown. */
export function latestOnly() {
  let current;
  return async (task) => {
    current?.abort();
    const { signal } = (current = new AbortController());
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  };
}
