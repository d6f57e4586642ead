// A request as a program that runs as it is. The key is read from the environment, never written.

import { format, literal } from "./format.js";

export const KEY_VARIABLE = "STATEPATH_API_KEY";

const WIDTH = 60;
const PYTHON_WORDS = new Map([
  [null, "None"],
  [true, "True"],
  [false, "False"],
]);

/** The shell expands nothing in a quoted here-document, and no line of JSON can end this one. */
export function curl(url, request, needsKey) {
  const words = [
    `curl -sS '${url.replaceAll("'", "%27")}'`,
    "-H 'Content-Type: application/json'",
    ...(needsKey ? [`-H "Authorization: Bearer $${KEY_VARIABLE}"`] : []),
    "--data-binary @- <<'JSON'",
  ];
  return `${words.join(" \\\n  ")}\n${format(request, WIDTH)}\nJSON\n`;
}

/** Python reads JSON's strings and numbers as they are. */
export function python(url, request, needsKey) {
  const key = `headers["Authorization"] = "Bearer " + os.environ["${KEY_VARIABLE}"]\n`;
  return `import json
${needsKey ? "import os\n" : ""}from urllib.request import Request, urlopen

body = ${format(request, WIDTH, (value) => PYTHON_WORDS.get(value) ?? literal(value))}
headers = {"Content-Type": "application/json"}
${needsKey ? key : ""}request = Request(${literal(url)}, json.dumps(body).encode(), headers)
answer = json.load(urlopen(request))
print(answer)
`;
}

/** A command of `statepath`, from its arguments and the pairs of a query. */
export function statepath(words, query) {
  const options = query.map(([name, value]) => {
    const option = `--${name.replaceAll("_", "-")}`;
    if (name === "transcript") return `${option} <(printf %s ${quoted(value)})`; // It takes a file.
    return value === true ? option : `${option} ${quoted(String(value))}`;
  });
  const lines = [];
  for (const piece of [["statepath", ...words.map(quoted)].join(" "), ...options]) {
    if (lines.at(-1)?.length + piece.length < 80) lines[lines.length - 1] += ` ${piece}`;
    else lines.push(piece);
  }
  return lines.join(" \\\n  ");
}

/** A file's name as an argument, which must not pass for an option. */
export const asPath = (name) => (name.startsWith("-") ? `./${name}` : name);

/** A word for the shell. What is invisible, or could act on a terminal, goes as escaped bytes. */
function quoted(word) {
  if (/^[\w./:,+-][\w./:,+=-]*$/.test(word)) return word;
  const byte = (one) => `\\x${one.toString(16).padStart(2, "0")}`;
  const bytes = (hidden) => `'$'${Array.from(new TextEncoder().encode(hidden), byte).join("")}''`;
  return `'${word.replaceAll("'", "'\\''").replace(/[\p{C}\p{Zl}\p{Zp}]+/gu, bytes)}'`;
}
