// Pages are built from nodes and never from HTML, so what users wrote stays text.

/** Makes an element: h("a.muted", {href, onclick}, "text", child). Attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length > 0) element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

// A child may be `condition && node`.
const present = (children) => children.flat(Infinity).filter(Boolean);

/** Replaces an element's children, and keeps the keyboard's place among them. */
export function fill(element, ...children) {
  const focusable = () => [...element.querySelectorAll("a, button")];
  const identity = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
  const focused = focusable().find((control) => control === document.activeElement);
  element.replaceChildren(...present(children));
  if (focused) focusable().find((control) => identity(control) === identity(focused))?.focus({ preventScroll: true });
  return element;
}

/** Like fill, for what a timer redraws: it leaves alone a selection, and a click under way. */
export function refresh(element, ...children) {
  const next = h("", children);
  const unchanged = next.innerHTML === element.innerHTML;
  if (!unchanged && !element.matches(":active")) fill(element, [...next.childNodes]);
}

/** Runs step now and then again after each pause, while the tab shows, until signal aborts. */
export async function poll(signal, pause, step) {
  while (!signal.aborted) {
    await step();
    do await new Promise((resolve) => setTimeout(resolve, pause));
    while (document.hidden && !signal.aborted);
  }
}

const iconPaths = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  accounts: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 20c1-4 4-5 8-5s7 1 8 5",
  tiers: "M4 20v-5h5v-5h5V5h6v15z",
  ranges: "M12 3l8 3v6c0 4-3 7-8 9-5-2-8-5-8-9V6z",
  rules: "M5 4v13h5M5 9h5M14 9h6M14 17h6",
  audit: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 3",
  theme: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

export function icon(name) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [create("svg"), create("path")];
  path.setAttribute("d", iconPaths[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.ariaHidden = "true";
  svg.append(path);
  return svg;
}
