import { isStale } from "./api.js";
import { fill, h } from "./dom.js";
import { button, notice } from "./widgets.js";

export function toast(text) {
  const element = h("", text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), 4000);
}

/** Runs submit with a form's values, one at a time, and shows in errors why it failed. */
export function onSubmit(form, errors, submit) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const submitter = form.querySelector("[type=submit]");
    if (submitter.ariaBusy) return;
    submitter.ariaBusy = "true";
    fill(errors);
    for (const control of form.elements) control.ariaInvalid = null;
    try {
      await submit(Object.fromEntries(new FormData(form)));
    } catch (problem) {
      fill(errors, notice("bad", problem.message));
      const atFault = form.elements.namedItem(problem.field ?? "");
      atFault?.setAttribute("aria-invalid", "true");
      atFault?.focus();
    }
    submitter.ariaBusy = null;
  });
  return form;
}

/**
 * Asks before doing something. submit gets the values of the fields in body, and the dialog stays
 * open if it fails. A dangerous one starts on Cancel, so that a stray Enter does no harm.
 * If submit is refused as stale, onStale runs once the dialog is closed.
 */
export function ask({ title, body, action, submit, onStale, danger = false, cancel = "Cancel" }) {
  const errors = h(".stack");
  const dismiss = cancel && button(cancel, () => dialog.close());
  if (danger) dismiss.autofocus = true;
  const form = h("form.stack", h("h2", title), body, errors,
    h(".row.actions", dismiss, h(`button.primary.${danger ? "danger" : ""}`, { type: "submit" }, action)));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  onSubmit(form, errors, async (values) => {
    try {
      await submit?.(values);
    } catch (problem) {
      if (isStale(problem)) dialog.addEventListener("close", onStale);
      throw problem;
    }
    dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
}

export const confirmDanger = (title, text, action, submit, onStale) =>
  ask({ title, body: h("p.muted", text), action, submit, onStale, danger: true });

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
