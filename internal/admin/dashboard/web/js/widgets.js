// The small pieces that pages are made of. A tone is good, warn, bad or accent.
import { h } from "./dom.js";

export const brand = () => h(".brand", h("img", { src: "icon.svg", alt: "" }), "Tollgate");

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

export const domainLabel = (name) => h("p.domain-label", "Domain ", h("strong", name));

/** label is for a screen reader, where the text alone does not say what the button acts on. */
export function button(text, onclick, style = "", label = undefined) {
  return h(`button.${style}`, { type: "button", onclick, "aria-label": label }, text);
}

export const empty = (title, text, action) => h(".empty", h("strong", title), text && h("p", text), action);

/** Stands in for something that is kept in the database, on a replica that has none. */
export function needsDatabase(title) {
  return empty(title, ["This replica has no database. Start Tollgate with ", h("code", "--database-url"), "."]);
}

export function notice(tone, title, ...body) {
  return h(`.notice.${tone}`, { role: tone === "bad" && "alert" }, title && h("strong", title), body);
}

export function card(title, actions, ...body) {
  return h("section.card", h("header.spread", h("h2", title), actions), body);
}

export function pageHead(title, lead, ...actions) {
  const heading = h("", h("h1", { tabindex: -1 }, title), h("p.muted", lead));
  return h("header.page-head.spread", heading, h(".row", actions));
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("span.muted.small", hint));
}

export const checkbox = (label, input) => h("label.check", input, label);

/** An input for a count. Unless the attributes say otherwise, it takes what a window does: 0 to 10^15. */
export const wholeNumber = (attributes) => h("input", { type: "number", min: 0, max: 1e15, step: 1, ...attributes });

/** Facts are [name, value, and perhaps a button that changes it]. */
export function factList(facts) {
  const fact = ([name, value, action]) =>
    h("", { "data-key": name }, h("dt", name), h("dd", value), action && h("dd.action", action));
  return h("dl.facts", facts.map(fact));
}

/** Choices are values, or pairs of value and text. */
export function select(attributes, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const options = pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", attributes, options);
}

/** A place in a rule file, as "api.yaml:14". */
export function shortPosition(position) {
  const inFile = position.split("/").at(-1);
  const withoutColumn = inFile.replace(/(:\d+):\d+$/, "$1");
  return h("code.muted", { title: position }, withoutColumn);
}

/** An error in a program's own words, folded away. */
export const technicalDetail = (text) => text && h("details", h("summary", "Technical detail"), h("pre", text));

export function problemNotice(problem, title) {
  const explanation = title && h("p", problem.message);
  return notice("bad", title ?? problem.message, explanation, technicalDetail(problem.technical));
}

/** Stands in for something that could not be loaded. */
export function failure(problem, retry) {
  return h(
    ".empty",
    { role: "alert" },
    h("strong", "This could not be loaded"),
    h("p", problem.message),
    technicalDetail(problem.technical),
    retry && button("Try again", retry),
  );
}

/**
 * Columns are [heading, cell of an item, classes]. A row is known by its item's id, or else by its
 * first cell, so that it keeps the focus when the table is refreshed.
 */
export function table(columns, items, style = "") {
  function row(item) {
    const cells = columns.map(([, cell, classes = ""]) => h(`td.${classes}`, cell(item)));
    return h("tr", { "data-key": item.id ?? cells[0].textContent }, cells);
  }
  const headings = columns.map(([heading, , classes = ""]) => h(`th.${classes}`, { scope: "col" }, heading));
  return h(`table.${style}`, h("thead", h("tr", headings)), h("tbody", items.map(row)));
}
