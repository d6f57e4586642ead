// Building elements. Strings always become text nodes, never markup.

export const $ = (selector, root = document) => root.querySelector(selector);

const builder =
  (namespace) =>
  (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name.startsWith("--")) element.style.setProperty(name, value);
      else element.setAttribute(name, value);
    }
    element.append(...children.flat().filter(Boolean));
    return element;
  };

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

export const note = (text) => html("span", { class: "note" }, text);

/** The name of a state's colour in the theme. Beyond eight states they repeat. */
export const colourOf = (state) => `--state-${state % 8}`;
export const coloured = (state) => ({ "--colour": `var(${colourOf(state)})` });

/** Show a message, or hide its element if there is none. */
export function say(element, message) {
  element.textContent = message || "";
  element.hidden = !message;
}

/** Show each message as an item of a list, or hide the list if there are none. */
export function tellAll(list, messages) {
  list.replaceChildren(...messages.map((message) => html("li", {}, message)));
  list.hidden = !messages.length;
}

/** Call `redraw` when the element's width or the colour scheme changes. */
export function onRestyle(element, redraw) {
  let width;
  new ResizeObserver(() => {
    if (width !== (width = element.clientWidth)) requestAnimationFrame(() => redraw());
  }).observe(element);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
}

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
