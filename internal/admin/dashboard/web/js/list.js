// One of the API's lists, a page at a time, with its search box.
import { h } from "./dom.js";
import { count } from "./format.js";
import { live } from "./live.js";
import { currentPlace } from "./place.js";
import { button } from "./widgets.js";

/** How long typing must stop before a search begins, in milliseconds. */
const typingPause = 200;

/**
 * A list that stays current, and keeps its search and its page for Back.
 *
 * name tells it from the page's other lists. load gets { search, after, limit } and returns a page.
 * draw gets the page's items. none gets the search, and is drawn if there are no items.
 */
export function pagedList({ name, signal, load, draw, none, size = 25, pause, search = "" }) {
  const { lists } = currentPlace();
  // cursors has the `after` of each page up to the one that shows.
  lists[name] ??= { search, cursors: [""] };
  const state = lists[name];

  async function loadPage() {
    const { cursors } = state;
    const page = await load({ search: state.search, after: cursors.at(-1), limit: size });
    const hasEmptied = page.items.length === 0 && cursors.length > 1 && cursors === state.cursors;
    if (!hasEmptied) return { ...page, cursors };
    state.cursors = cursors.slice(0, -1);
    return loadPage();
  }

  function showPage(cursors) {
    state.cursors = cursors;
    return list.restart();
  }

  /** Without cursors it is off. It is not disabled, because that would drop the focus. */
  function pageButton(text, cursors) {
    const control = button(text, () => cursors && showPage(cursors), "slim");
    control.ariaDisabled = String(!cursors);
    return control;
  }

  function footer({ items, total, next, cursors }) {
    const first = (cursors.length - 1) * size + 1;
    const last = first + items.length - 1;
    const position = h("span.muted.small", `${count(first)}–${count(last)} of ${count(total)}`);
    const previousButton = pageButton("Previous", cursors.length > 1 && cursors.slice(0, -1));
    const nextButton = pageButton("Next", next && [...cursors, next]);
    return h("footer.spread", position, h(".row", previousButton, nextButton));
  }

  function drawPage(page) {
    if (page.items.length === 0) return none(state.search);
    return [draw(page.items), page.total > page.items.length && footer(page)];
  }

  /** A box that searches the list as one types. The / key leads to it. */
  function searchBox(label) {
    let timer;
    function oninput({ target }) {
      // Only the load waits. The user may leave the page before it, and Back must still find the search.
      state.search = target.value.trim();
      state.cursors = [""];
      clearTimeout(timer);
      timer = setTimeout(list.restart, typingPause);
    }
    const naming = { placeholder: label, "aria-label": label };
    return h("input", {
      type: "search",
      autocomplete: "off",
      spellcheck: "false",
      value: state.search,
      oninput,
      ...naming,
    });
  }

  const list = live({ signal, load: loadPage, draw: drawPage, pause });
  return { element: list.element, searchBox, restart: () => showPage([""]) };
}
