// Keeps the keyboard's place while the page changes under it.

/** Puts the focus in the field for the token, if the page asks for one. */
export const focusSignIn = () => document.querySelector(".sign-in input")?.focus();

/**
 * Notes where the focus is, and returns a function that puts it back if it has been lost.
 * If its element has gone by then, the nearest one around it takes the focus, so Tab goes on from there.
 */
export function rememberFocus() {
  const ancestry = [];
  for (let element = document.activeElement; element && element !== document.body; element = element.parentElement) {
    ancestry.push(element);
  }
  return () => {
    const isLost = document.activeElement === document.body || !document.activeElement?.checkVisibility();
    const nearest = isLost && ancestry.find((element) => element.checkVisibility());
    if (!nearest) return;
    if (nearest.tabIndex < 0) nearest.tabIndex = -1; // lets a script focus it, and adds no stop for Tab
    nearest.focus({ preventScroll: true });
  };
}
