// Fields for options of the command line, made from the service's description of them.

import { html, note } from "./dom.js";

/** A labelled field for each parameter. Labels are spelled as the service's messages spell them. */
export function fieldsFor(parameters) {
  return parameters.map(({ name, description, schema }) => {
    const { type, enum: choices } = schema.anyOf?.[0] ?? schema;
    const fallback = schema.default ?? "";
    const options = [html("option", { value: "" }, fallback)].concat(
      choices?.filter((one) => one !== fallback).map((one) => html("option", {}, one)) ?? [],
    );
    const field = choices
      ? html("select", { name }, options)
      : type === "boolean"
        ? html("input", { name, type: "checkbox" })
        : html("input", { name, placeholder: fallback, autocapitalize: "off", spellcheck: false });
    const title = html("code", {}, `--${name.replaceAll("_", "-")}`);
    return html("label", {}, title, field, note(description));
  });
}

const fieldsIn = (group) => [...group.querySelectorAll("[name]")];

/** The options that are set. Two quotes stand for an empty value, as they do in a shell. */
export function valuesIn(group) {
  const value = (field) => (field.type === "checkbox" ? field.checked : field.value);
  const set = fieldsIn(group).filter(value);
  return Object.fromEntries(set.map((one) => [one.name, one.value === "''" ? "" : value(one)]));
}

export function setValues(group, values) {
  for (const field of fieldsIn(group)) {
    const value = values[field.name];
    if (field.type === "checkbox") field.checked = value;
    else field.value = value === "" ? "''" : (value ?? "");
  }
}
