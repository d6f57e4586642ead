// Observations typed on one line. Text of several lines is a file, which the service reads.

import { Fault } from "../fault.js";

const MISSING = /^(|na|n\/a|nan|null|\?)$/i;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** [{ value, span }] for numbers with spaces between them. A comma may come before a space. */
export function numbersIn(text) {
  return pieces(text.replace(/,(?=\s|$)/g, " "), /\S+/g).map(({ word, span }) => {
    if (MISSING.test(word)) return { value: null, span };
    if (NUMBER.test(word) && Number.isFinite(+word)) return { value: +word, span };
    const advice = "Put spaces between the values, and write decimals with a point.";
    const detail = `“${word.slice(0, 30)}” is not a number. ${advice}`;
    throw new Fault({ title: "Unreadable observations", detail, span });
  });
}

/** [{ value, span }] for symbols with commas between them, or else spaces, or as letters nothing. */
export function symbolsIn(text, symbols) {
  const known = new Set(symbols);
  const has = (mark) => symbols.some((symbol) => symbol.includes(mark));
  const listed = has(" ") || (text.includes(",") && !has(","));
  const letters = symbols.every((symbol) => [...symbol].length === 1);
  const spellings = (word) => (letters ? [word, word.toUpperCase(), word.toLowerCase()] : [word]);
  const piece = listed ? /[^,]+|(?<=^|,)(?=,)/g : letters ? /\S/gu : /\S+/g;
  return pieces(text.trimEnd(), piece).map(({ word, span }) => {
    const symbol = spellings(word).find((one) => known.has(one));
    return { value: symbol ?? (MISSING.test(word) ? null : word), span };
  });
}

/** The matches of `piece`, without the spaces around them. */
function pieces(text, piece) {
  return Array.from(text.matchAll(piece), ({ 0: found, index }) => {
    const [word, start] = [found.trim(), index + found.length - found.trimStart().length];
    return { word, span: [start, start + word.length] };
  });
}
