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
