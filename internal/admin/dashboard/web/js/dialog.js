// Dialogs, through which every change is made. None can be closed before its outcome is known.
import { fill, h } from "./dom.js";
import { focusSignIn, rememberFocus } from "./focus.js";
import { onSubmit } from "./form.js";
import { updateAll } from "./live.js";
import { currentPlace } from "./place.js";
import { isUnauthorized } from "./problem.js";
import { button, checkbox, domainLabel, notice } from "./widgets.js";

const toastTime = 4000;

/** How long a change may take before its dialog says that it is still waiting, in milliseconds. */
const patience = 3000;

/** Says briefly that something was done. */
export function toast(text) {
  const element = h("", text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), toastTime);
}

// A locked dialog stays open through Escape, Cancel and Back, and the browser asks before it leaves the page.
const isLocked = (dialog) => dialog.getAttribute("closedby") === "none";
const setLocked = (dialog, locked) => dialog.setAttribute("closedby", locked ? "none" : "closerequest");
const openDialogs = () => [...document.querySelectorAll("dialog")];

addEventListener("beforeunload", (event) => {
  if (openDialogs().some(isLocked)) event.preventDefault();
});

function dismiss(dialog) {
  if (!isLocked(dialog)) dialog.close();
}

/** Closes every dialog that is not locked. */
export function closeDialogs() {
  for (const dialog of openDialogs()) dismiss(dialog);
}

/** The second click of a double click would land on whatever button the first has brought up. */
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button, label:has([type=checkbox])")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** Shows a form in a dialog. When that closes, the focus goes back and the page is updated. */
function open(title, form) {
  const returnFocus = rememberFocus();
  const { domain } = currentPlace();
  form.prepend(h("header", domain && domainLabel(domain), h("h2", title)));
  const dialog = h("dialog", { "aria-label": title }, form);
  dialog.addEventListener("click", ignoreRepeatedClick, { capture: true });
  dialog.addEventListener("close", () => {
    // A browser that does not know closedby closes a locked dialog all the same.
    if (isLocked(dialog)) return dialog.showModal();
    dialog.remove();
    returnFocus();
    focusSignIn(); // the token may have been revoked while the dialog was open
    updateAll();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before doing something. submit gets the values of the fields in body, and the dialog stays
 * open if it throws. A dangerous dialog starts on Cancel, so that a stray Enter does no harm.
 *
 * review, if given, gets the values first and returns a list of warnings. If there are any, they
 * are shown, and submit runs only when the user confirms the same warnings.
 * onDone gets what submit returned, once the dialog has closed.
 */
export function ask({ title, body, action, submit, review, onDone, danger = false }) {
  const warnings = h(".stack", { role: "status" });
  const progress = h(".stack", { role: "status" });
  const errors = h(".stack");
  const cancelButton = button("Cancel", () => dismiss(dialog));
  cancelButton.autofocus = danger;
  const submitButton = h(danger ? "button.primary.danger" : "button.primary", { type: "submit" }, action);
  const form = h("form.stack", body, warnings, progress, errors, h(".row.actions", cancelButton, submitButton));
  let warned = [];
  let slowTimer;

  function warn(texts) {
    warned = texts;
    fill(
      warnings,
      texts.map((text) => notice("warn", null, h("p", text))),
    );
    submitButton.textContent = texts.length > 0 ? `${action} anyway` : action;
  }

  async function needsConfirming(values) {
    const texts = (await review?.(values)) ?? [];
    if (texts.every((text) => warned.includes(text))) return false;
    warn(texts);
    cancelButton.focus();
    return true;
  }

  function showSlow() {
    fill(progress, h("p.muted", "Tollgate is slow to answer. Still waiting…"));
  }

  function setBusy(busy) {
    setLocked(dialog, busy);
    cancelButton.ariaDisabled = String(busy);
    clearTimeout(slowTimer);
    fill(progress);
    if (busy) slowTimer = setTimeout(showSlow, patience);
  }

  form.addEventListener("input", () => warn([]));
  onSubmit(form, errors, async (values) => {
    let result;
    setBusy(true);
    try {
      if (await needsConfirming(values)) return;
      result = await submit(values);
    } catch (problem) {
      if (!isUnauthorized(problem)) throw problem;
      // The page behind now asks for a token, and no further try could succeed.
      toast("The change was not made");
      dialog.close();
      return;
    } finally {
      setBusy(false);
    }
    dialog.close();
    onDone?.(result);
  });
  const dialog = open(title, form);
}

export function confirmDanger(title, text, action, submit) {
  ask({ title, body: h("p.muted", text), action, submit, danger: true });
}

/** Shows a secret that cannot be shown again. It stays until the user says that it is stored. */
export function showSecret({ noun, secret, details }) {
  const text = h("code.secret", secret);

  async function copy({ target }) {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(secret);
      target.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page that is not encrypted.
      target.textContent = "Selected: copy it with the keyboard";
    }
  }

  function finish(event) {
    event.preventDefault();
    setLocked(dialog, false);
    dialog.close();
  }

  const form = h(
    "form.stack",
    { onsubmit: finish },
    h("p.muted", "Tollgate keeps only its hash, and cannot show it again."),
    text,
    button("Copy", copy),
    details && h("p.muted", details),
    checkbox(`I have stored the ${noun}`, h("input", { type: "checkbox", required: true })),
    h(".row.actions", h("button.primary", { type: "submit" }, "Done")),
  );
  const dialog = open(`Copy the ${noun} now`, form);
  setLocked(dialog, true);
}
