// Carrying things out of the page: to the clipboard, or into a file.

import { html } from "./dom.js";

/** Copy the text that `shownIn` shows all or part of, and say how that went. */
export async function copyText(text, shownIn, nextStep) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Browsers keep the clipboard from pages on plain HTTP, other than those of localhost.
    shownIn.textContent = text;
    getSelection().selectAllChildren(shownIn);
    if (!document.execCommand("copy")) return "Selected below: copy it from there.";
  }
  return `Copied. ${nextStep}`;
}

export function download(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
