// The row of examples. The address names the one that is open.

import { EXAMPLES, fetchExample } from "../examples.js";
import { load } from "../session.js";
import { state, watch } from "../store.js";
import { $, html, note } from "./dom.js";

export function showGallery() {
  const links = Object.entries(EXAMPLES).map(([name, { title, tag }]) =>
    html(
      "a",
      { href: `#${name}`, onclick: () => location.hash === `#${name}` && openExample() },
      html("b", {}, title),
      note(tag),
    ),
  );
  $("#examples").append(...links);
  watch(["example", "model"], ({ example, model }) => {
    for (const link of links) {
      link.ariaCurrent = link.hash === `#${example?.name}` && model === example.model;
    }
  });
  watch(["example"], () => {
    const [row, link] = [$("#examples"), $("#examples [aria-current=true]")];
    row.scrollLeft = link.offsetLeft + (link.offsetWidth - row.clientWidth) / 2;
  });
  watch(["key"], () => state.model === null && openExample());
  addEventListener("hashchange", openExample);
  openExample();
}

export function openExample() {
  const name = location.hash.slice(1);
  load((signal) => fetchExample(Object.hasOwn(EXAMPLES, name) ? name : "weather", signal));
}
