// Values as text for people.

const INDENT = "  ";
const OWN_LINE = /^\[[^"\]]|^\{|\n/; // a row of numbers, an object, or several lines

/** A JSON scalar in which nothing is invisible, or could act on a terminal. */
export function literal(value) {
  const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const text = JSON.stringify(value);
  if (typeof value !== "string") return text;
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (hidden) => hidden.split("").map(escape).join(""));
}

/** JSON in which whatever fits in `width` stays on one line, and long lists fill their lines. */
export function format(value, width, scalar = literal, taken = 0) {
  if (value === null || typeof value !== "object") return scalar(value);
  const inner = (item, key = "") => key + format(item, width - INDENT.length, scalar, key.length);
  const isList = Array.isArray(value);
  const [open, close] = isList ? "[]" : "{}";
  const items = isList
    ? value.map((item) => inner(item))
    : Object.entries(value).map(([key, item]) => inner(item, `${scalar(key)}: `));
  const line = items.join(", ");
  if (taken + line.length + 2 <= width && !line.includes("\n")) return open + line + close;
  const flat = isList && items.every((item) => !OWN_LINE.test(item));
  const lines = (flat ? fill(items, width - INDENT.length) : items).join(",\n");
  return `${open}\n${INDENT}${lines.replaceAll("\n", `\n${INDENT}`)}\n${close}`;
}

function fill(items, width) {
  const lines = [];
  for (const item of items) {
    if (lines.at(-1)?.length + item.length + 3 <= width) lines[lines.length - 1] += `, ${item}`;
    else lines.push(item);
  }
  return lines;
}

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Long names often differ only at their ends. */
export function clipName(name, most) {
  return name.length > most && most > 6 ? clip(name, most - 3) + name.slice(-3) : clip(name, most);
}

/** The steps of [start, end). */
export const range = (start, end) => count(start) + (end - start > 1 ? `–${count(end - 1)}` : "");

export function score(value, decimals = 3) {
  if (value === null || value === -Infinity) return "−∞";
  const text = Math.abs(value) < 1e9 ? value.toFixed(decimals) : value.toExponential(1);
  return text.replace("-", "−");
}

/** An observed number as it was given, without the noise that arithmetic or float32 adds. */
export const measured = (value) =>
  String(
    Number.isInteger(value) ? value : +value.toPrecision(Math.fround(value) === value ? 7 : 12),
  );

/** A number on an axis from `low` to `high`, with the digits that tell the two ends apart. */
export function onAxis(value, low, high) {
  const shared = Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low));
  return String(+value.toPrecision(3 + Math.min(12, Math.max(0, Math.floor(shared) || 0))));
}

export function percent(probability) {
  if (probability > 0 && probability < 0.0005) return "under 0.1%";
  if (probability >= 0.9995 && probability < 1 - 1e-12) return "over 99.9%";
  return `${(100 * probability).toFixed(1)}%`;
}

/** The least of 1, 2 and 5 times a power of ten that is no less than `least`. */
export function roundStride(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((times) => times * unit).find((size) => size >= least);
}
