import { fill, h } from "./dom.js";
import { count, distance } from "./format.js";

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const button = (text, onclick, style = "", label) => h(`button.${style}`, { type: "button", onclick, "aria-label": label }, text);
export const empty = (title, text, action) => h(".empty", h("strong", title), text && h("p", text), action);
export const notice = (tone, title, ...body) => h(`.notice.${tone}`, { role: tone === "bad" && "alert" }, h("strong", title), body);
export const card = (title, actions, ...body) => h("section.card", h("header.spread", h("h2", title), actions), body);
export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("span.muted.small", hint));

export const pageHead = (title, lead, ...actions) =>
  h("header.page-head.spread", h("", h("h1", { tabindex: -1 }, title), h("p.muted", lead)), h(".row", actions));

/** A place in a rule file, as "api.yaml:14". */
export const shortPosition = (position) => h("code.muted", { title: position }, position.split("/").at(-1).replace(/(:\d+):\d+$/, "$1"));

export const failure = (problem, retry) =>
  h(".empty", { role: "alert" }, h("strong", "This could not be loaded"), h("p", problem.message), retry && button("Try again", retry));

/** Choices are values, or pairs of value and text. */
export function select(attributes, choices, chosen) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

/** Columns are [heading, cell of an item, class]. */
export function table(columns, items, style = "") {
  return h(`table.${style}`,
    h("thead", h("tr", columns.map(([heading, , kind = ""]) => h(`th.${kind}`, { scope: "col" }, heading)))),
    h("tbody", items.map((item) => h("tr", columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(item)))))));
}

/** A box that searches as one types. The / key leads to it. */
export function searchBox(label, value, search) {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => search(target.value.trim()), 200);
  };
  return h("input", { type: "search", name: "search", placeholder: label, "aria-label": label, autocomplete: "off", value, oninput });
}

/** One of the API's lists, a page at a time. draw gets the items, and none if there are none. */
export function pagedList({ load, draw, none, size = 25 }) {
  const element = h("", empty("Loading…"));
  let cursors = [""];
  let latest = 0;
  const turn = (next) => {
    cursors = next;
    return reload();
  };

  function footer({ items, total, next }) {
    const first = (cursors.length - 1) * size + 1;
    const step = (text, to) => h("button.slim", { type: "button", disabled: !to, onclick: () => turn(to) }, text);
    return total > items.length && h("footer.spread",
      h("span.muted.small", `${count(first)}–${count(first + items.length - 1)} of ${count(total)}`),
      h(".row", step("Previous", cursors.length > 1 && cursors.slice(0, -1)), step("Next", next && [...cursors, next])));
  }

  async function reload() {
    const mine = ++latest; // an answer may overtake an earlier one
    try {
      const page = await load({ after: cursors.at(-1), limit: size });
      if (mine !== latest) return;
      if (page.items.length === 0 && cursors.length > 1) await turn(cursors.slice(0, -1));
      else fill(element, page.items.length > 0 ? [draw(page.items), footer(page)] : none());
    } catch (problem) {
      if (mine === latest) fill(element, failure(problem, reload));
    }
  }

  reload();
  return { element, reload, restart: () => turn([""]) };
}

export const shareLeft = (level) => (level.unlimited ? Infinity : level.remaining / Math.max(level.size, 1));

/** When a limit is full again. A concurrent one is as soon as its requests end, so it says how many are open. */
function usageNote(level) {
  if (level.concurrent) return `${count(level.used)} open now`;
  const owed = level.used > level.size ? `${count(level.used - level.size)} overdrawn, ` : "";
  return `${owed}full again ${distance(level.reset_at)}`;
}

/** How much is left of one limit. */
export function gauge(level, { brief = false } = {}) {
  const title = [brief ? h("span.muted", level.name) : h("strong", level.name), level.scope && badge(level.scope), level.shadow && badge("shadow", "warn")];
  if (level.unlimited) return h(".gauge", h(".spread", h(".row", title), h("span.muted", "Unlimited")));

  const share = shareLeft(level);
  const amount = `${count(level.remaining)} of ${count(level.size)} left`;
  const bar = h("");
  bar.style.width = `${100 * share}%`;
  return h(`.gauge.${share === 0 ? "bad" : share < 0.2 ? "warn" : "good"}`,
    h(".spread", h(".row", title), h("span.amount", amount)),
    h(".track", {
      role: "meter", "aria-label": level.name, "aria-valuetext": amount,
      "aria-valuemin": 0, "aria-valuemax": level.size, "aria-valuenow": level.remaining,
    }, bar),
    !brief && h(".spread.muted.small", h("span", level.description), level.used > 0 && h("span", usageNote(level))));
}
