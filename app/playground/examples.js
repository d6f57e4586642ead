// The examples. Those with a `kind` are the service's own, from its OpenAPI document.

import { call, decodeRoute } from "./api.js";
import { sample, textsOf } from "./inputs.js";
import { load } from "./session.js";
import { NO_INPUTS } from "./store.js";

export const EXAMPLES = {
  weather: {
    title: "Weather",
    tag: "HMM",
    kind: "hmm",
    lesson: "Nobody saw the sky, only a piece of seaweed. This weather explains it best.",
  },
  casino: {
    title: "Casino",
    tag: "HMM, 300 rolls",
    draw: { length: 300, seed: 1 },
    lesson: "From the rolls alone: when did the casino switch to its loaded die?",
  },
  movement: {
    title: "Animal tracks",
    tag: "Mixed columns",
    draw: { length: 120, seed: 1, digits: 3 },
    lesson:
      "A length, an angle and a category at each step, each with a law of its own. Try fitting one above.",
  },
  activity: {
    title: "Activities",
    tag: "HSMM",
    kind: "hsmm",
    lesson: "Each activity has a usual length, so a silent bed sensor does not end the sleep.",
  },
  entities: {
    title: "Names",
    tag: "CRF, BIO tags",
    kind: "crf",
    hasSentence: true,
    lesson: "The network's top tag for the first word is I-PER, which BIO forbids there.",
  },
  phrases: {
    title: "Phrases",
    tag: "Semi-Markov CRF",
    kind: "semi_crf",
    hasSentence: true,
    lesson: "Whole phrases are scored, so their lengths count as well as their words.",
  },
  speech: {
    title: "Speech",
    tag: "Alignment",
    lesson: "The word is known, and only its timing is sought. Clear the options to hear “heolo”.",
  },
  regimes: {
    title: "Regimes",
    tag: "100,000 steps",
    draw: { length: 100_000, seed: 1, digits: 4 },
    lesson: "Noisy readings from three regimes. Zoom in on the timeline to see each switch.",
  },
  chords: {
    title: "Chords",
    tag: "Second order",
    lesson: "Each chord depends on the two before it.",
  },
  machine: {
    title: "Machine",
    tag: "Algorithms disagree",
    lesson: "Five algorithms choose five paths here, and one is impossible. See Compare.",
  },
};

export const openExample = (name) =>
  load((signal) => fetchExample(Object.hasOwn(EXAMPLES, name) ? name : "weather", signal));

async function fetchExample(name, signal) {
  const { kind, draw, hasSentence, lesson } = EXAMPLES[name];
  const request = kind
    ? (await decodeRoute()).examples[kind].value
    : await call("GET", `playground/examples/${name}.json`, { signal });
  const { model } = request;
  const observations = request.observations ?? (await sample(model, draw, signal));
  const texts = textsOf({ ...request, observations });
  const words = hasSentence && model.description.split(": ").at(-1).split(" ");
  return { ...NO_INPUTS, ...texts, example: { name, lesson, words, ...texts } };
}
