// JSON with places. JSON.parse says where a fault lies in some browsers, and where a value does in none.

import { Fault } from "../fault.js";

const TOKEN = /\s*("[^"\\\n]*(?:\\.[^"\\\n]*)*"|[^\s"[\]{},:]+|[^]?)/y;
const STRING_OR_ODD_SPACE = /("[^"\\]*(?:\\.[^"\\]*)*")|[^\S \n]/g;
const DEEPEST = 100;

export function parse(text) {
  walk(text, []);
  return JSON.parse(strict(text));
}

/** Text from a web page or a word processor is often indented with spaces that JSON lacks. */
export const strict = (text) => text.replace(STRING_OR_ODD_SPACE, (_, string) => string ?? " ");

/** The [start, end) of the value at `path`, or of the nearest value that would hold it. */
export const spanOf = (text, path) => walk(text, path.map(String));

function walk(text, path) {
  let token, start;
  let end = 0;
  let found = { depth: -1 };

  function advance() {
    TOKEN.lastIndex = end;
    token = TOKEN.exec(text)[1];
    end = TOKEN.lastIndex;
    start = end - token.length;
  }

  function refuse(wanted) {
    const given = token ? `“${token.slice(0, 30)}”` : "the end";
    const detail = `Expected ${wanted}, not ${given}.`;
    throw new Fault({ title: "Not JSON", detail, span: [start, end] });
  }

  function scalar() {
    try {
      const value = JSON.parse(token);
      if (typeof value !== "number" || Number.isFinite(value)) return value;
    } catch {
      // Refused below.
    }
    if (/^-?(\d|inf|nan)/i.test(token)) refuse("a finite number, or null");
    return refuse("a value, such as a number or text in double quotes");
  }

  function key() {
    if (!/^".+/.test(token)) refuse("a name in double quotes");
    const name = scalar();
    advance();
    if (token !== ":") refuse("a colon");
    advance();
    return name;
  }

  /** Step over the value that begins at the current token. */
  function value(depth, onPath, from) {
    const closer = token === "[" ? "]" : token === "{" ? "}" : null;
    if (depth > DEEPEST) refuse("less nesting");
    if (closer) {
      advance();
      for (let index = 0; token !== closer; index++) {
        if (index && token !== ",") refuse(`a comma or ${closer}`);
        if (index) advance();
        const member = start;
        const name = closer === "}" ? key() : index;
        value(depth + 1, onPath && String(name) === path[depth], member);
      }
    } else scalar();
    if (onPath && depth > found.depth) found = { depth, span: [from, end] };
    advance();
  }

  advance();
  value(0, true, start);
  if (token) refuse("the end");
  return found.depth > 0 ? found.span : undefined;
}
