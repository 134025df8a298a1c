// Choosing and showing when something ends.
import { h } from "./dom.js";
import { distance, unitSeconds } from "./format.js";
import { field, select } from "./widgets.js";

export const lifetimes = [
  ["", "Never"],
  [unitSeconds.hour, "In an hour"],
  [unitSeconds.day, "In a day"],
  [unitSeconds.month, "In 30 days"],
  [unitSeconds.year, "In a year"],
];

/** Choices are pairs of seconds and text, and the first is the default. */
export const expiryField = (choices = lifetimes) => field("Expires", select({ name: "lifetime" }, choices));

/** The time that a form's expiryField chose, or undefined for never. */
export function expiry({ lifetime }) {
  if (!lifetime) return undefined;
  return new Date(Date.now() + 1000 * Number(lifetime)).toISOString();
}

/** A table's cell for a record's expires_at. */
export function expiryNote({ expires_at }) {
  if (!expires_at) return h("span.wide-only", "Never");
  const hasEnded = new Date(expires_at) < Date.now();
  return h("span", { title: expires_at }, `${hasEnded ? "Ended" : "Ends"} ${distance(expires_at)}`);
}
