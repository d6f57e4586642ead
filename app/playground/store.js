// Everything the page knows. Views change it through `update` and redraw through `watch`.

const secret = sessionStorage.getItem("key");

/** What the user gives. The browser's history keeps it. */
export const NO_INPUTS = {
  model: "", // the text of each editor
  observations: "",
  options: "",
  file: null, // { id, name, bytes }, in place of typed observations
  reading: {}, // how to read a file, as options of the command line
  sequence: 0, // which of a file's sequences is shown
  plan: null, // the user's choices for a fit, once they depart from the suggested ones
  fit: null, // { model, query, report, laws, names }: how this text of a model came about
  pins: {}, // step → state, by name if it has one
  example: null, // the example that the texts came from, with those texts
  registered: null, // { id, digest, model }: the id that this text of a model is known by
  edited: false, // whether the inputs hold work that exists nowhere else
};

export const state = {
  ...NO_INPUTS,
  draft: null, // the edited inputs that were last replaced
  key: secret && { secret }, // a new object at each entry, so that the same key is tried again
  // What comes of the inputs.
  busy: true,
  overdue: 0, // the number of requests that are taking long
  fault: null,
  decoding: null, // the last that succeeded
  uncharted: null, // what the service said of a file whose sequence is too long for the charts
  preview: null, // the columns of a file
  keyRefusal: null,
  // Where the user is looking.
  selected: null, // { step, state }
  firstStep: 0, // of the trellis
  sought: null, // { start, end }: the steps that the timeline was last asked to show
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
