// The row of examples, and the way back to the edits that one of them replaced.

import { EXAMPLES, openExample } from "../examples.js";
import { wouldLose } from "../history.js";
import { load } from "../session.js";
import { state, watch } from "../store.js";
import { $, html, note } from "./dom.js";

export function showGallery() {
  const row = $("#examples");
  const links = Object.entries(EXAMPLES).map(link);
  row.append(...links);
  watch(["example", "model"], ({ example, model }) => {
    for (const link of links) {
      link.ariaCurrent = link.hash === `#${example?.name}` && model === example.model;
    }
  });
  watch(["example"], () => {
    const link = $("[aria-current=true]", row);
    if (link) row.scrollLeft = link.offsetLeft + (link.offsetWidth - row.clientWidth) / 2;
  });

  $("#draft").addEventListener("click", () => load(() => state.draft));
  watch(["draft", "model", "observations", "options", "file"], ({ draft }) => {
    $("#draft").hidden = !draft || !wouldLose(draft, state);
  });
}

/** The address changes only once the example has arrived. */
function link([name, { title, tag }]) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openExample(name);
  };
  return html("a", { href: `#${name}`, onclick }, html("b", {}, title), note(tag));
}
