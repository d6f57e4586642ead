// What the page knows of the algorithms. Their list comes from the service.

const MOST_PATHS = 100_000; // to ask of brute force at every edit

const ABOUT = {
  viterbi: "The best path, exactly",
  posterior: "The likeliest state at each step",
  posterior_viterbi: "The same, among possible paths",
  longest_path: "Greedy, a step at a time",
  longest_path_advanced: "Greedy, in pairs of steps",
  brute_force: "Scores every path",
};

const isGreedy = (algorithm) => algorithm.startsWith("longest_path");

export function about(algorithm, decoding) {
  return optionsFor(algorithm, decoding).arc_weights
    ? `${ABOUT[algorithm]}; joint arcs`
    : ABOUT[algorithm];
}

/** Why an algorithm is not worth asking for, if it is not. */
export function obstacle(algorithm, { durations, secondOrder, aligned, names, steps }) {
  if (aligned && (isGreedy(algorithm) || algorithm === "posterior")) return "Not for a transcript.";
  if (isGreedy(algorithm) && (durations || secondOrder)) return "For first-order chains only.";
  const choices = names.length + (durations ? 1 : 0); // A segment may also go on.
  return algorithm === "brute_force" && choices ** steps > MOST_PATHS && "Too many paths to try.";
}

/** The fields of a request. The default arc weights need every state to be a possible start. */
export function optionsFor(algorithm, decoding) {
  const cannotStart = (_, state) => decoding.cell(0, state).score === -Infinity;
  const joint = isGreedy(algorithm) && decoding.scores && decoding.names.some(cannotStart);
  return joint ? { algorithm, arc_weights: "joint" } : { algorithm };
}
