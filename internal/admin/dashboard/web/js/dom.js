// Builds elements, and updates them in place. Nothing is parsed as HTML, so what users wrote stays text.
import { rememberFocus } from "./focus.js";

/** The event handlers that h gave each element, by property name. */
const handlersOf = new WeakMap();

/**
 * Makes an element: h("a.muted", { href, onclick }, "text", child). The attributes are optional.
 * A child may be a list, or `condition && node`.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  for (const name of classes.filter(Boolean)) element.classList.add(name);

  const hasAttributes = children[0]?.constructor === Object;
  const attributes = hasAttributes ? children.shift() : {};
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) handlers[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  setHandlers(element, handlers);
  element.append(...toNodes(children));
  return element;
}

function setHandlers(element, handlers = {}) {
  for (const name of Object.keys(handlersOf.get(element) ?? {})) element[name] = null;
  Object.assign(element, handlers);
  handlersOf.set(element, handlers);
}

function toNodes(children) {
  const present = children.flat(Infinity).filter(Boolean);
  return present.map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  const returnFocus = rememberFocus();
  element.replaceChildren(...toNodes(children));
  returnFocus();
  return element;
}

/**
 * Makes an element's children look like these, and keeps each node that is still wanted. So the
 * focus, a selection and a click under way all survive. The children must be newly made, since
 * they may be only copied from. A data-key attribute tells like siblings apart.
 */
export function refresh(element, ...children) {
  const returnFocus = rememberFocus();
  patchChildren(element, toNodes(children));
  returnFocus();
  return element;
}

/** Two nodes with the same identity are one thing at two times. A link or button never becomes another. */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const label = node.matches("button") ? (node.ariaLabel ?? node.textContent) : node.getAttribute("href");
  return `${node.nodeName} ${node.dataset.key ?? label ?? node.classList[0]}`;
}

function patchChildren(parent, wanted) {
  const unused = Map.groupBy([...parent.childNodes], identity);
  const children = wanted.map((next) => {
    const old = unused.get(identity(next))?.shift();
    if (old) patch(old, next);
    return old ?? next;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  for (const [i, child] of children.entries()) {
    const inPlace = parent.childNodes[i] ?? null;
    if (child !== inPlace) parent.insertBefore(child, inPlace);
  }
}

function patch(old, next) {
  if (old === next) return;
  if (old instanceof Element) {
    patchAttributes(old, next);
    setHandlers(old, handlersOf.get(next));
    patchChildren(old, [...next.childNodes]);
  } else if (old.nodeValue !== next.nodeValue) {
    old.nodeValue = next.nodeValue;
  }
}

/** The attributes that follow from what the user did, and not from the data. */
const userAttributes = new Set(["open", "tabindex"]);

function patchAttributes(old, next) {
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && !userAttributes.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy lets a style be set only as a property.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
}
