import { ask, confirmDanger, toast } from "../dialog.js";
import { h } from "../dom.js";
import { distance, moment } from "../format.js";
import { badge, button, card, empty, field, pagedList, select, table } from "../widgets.js";

const hour = 3600_000;
const lifetimes = [["", "Never"], [hour, "In an hour"], [24 * hour, "In a day"], [30 * 24 * hour, "In 30 days"], [365 * 24 * hour, "In a year"]];

export const expiryField = () => field("Expires", select({ name: "lifetime" }, lifetimes));
export const expiry = ({ lifetime }) => (lifetime ? new Date(Date.now() + Number(lifetime)).toISOString() : undefined);
export const expiryNote = ({ expires_at }) =>
  expires_at ? h("span", { title: expires_at }, `${new Date(expires_at) < Date.now() ? "Ended" : "Ends"} ${distance(expires_at)}`) : h("span.wide-only", "Never");

function showOnce(secret) {
  const text = h("code.secret", secret);
  // Browsers keep the clipboard from a page that is not encrypted.
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(text);
    const copied = await navigator.clipboard?.writeText(secret).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected: copy it with the keyboard";
  };
  ask({
    title: "Copy the key now", action: "Done", cancel: null,
    body: [h("p.muted", "Tollgate keeps only its hash, and cannot show it again."), text, button("Copy", copy)],
  });
}

export function keysCard({ resource, mayWrite }, keys, changed) {
  const issue = () => ask({
    title: "Issue a key", action: "Issue key", body: [h("p.muted", "All of an account's keys share its limits."), expiryField()],
    async submit(values) {
      showOnce((await keys.post({ expires_at: expiry(values) })).key);
      list.reload();
      changed();
    },
  });
  const revoke = (key) => confirmDanger(`Revoke key ${key.id}?`, "Requests with it are refused at once. This cannot be undone.", "Revoke key", async () => {
    await resource.at("keys", key.id).delete();
    toast("Key revoked");
    list.reload();
    changed();
  });

  const list = pagedList({
    size: 10,
    load: (paging) => keys.get(paging),
    draw: (items) => table([
      ["Key ID", (key) => h("code", key.id)],
      ["Status", (key) => badge(key.status, { active: "good", revoked: "bad" }[key.status])],
      ["Issued", (key) => (key.created_at ? moment(key.created_at) : "In the rule file"), "muted.wide-only"],
      ["Expiry", expiryNote, "muted.long"],
      ["", (key) => mayWrite && key.status !== "revoked" && button("Revoke", () => revoke(key), "slim.danger", `Revoke key ${key.id}`), "end"],
    ], items, "stacked"),
    none: () => empty("No keys yet", "The account needs one to call your API."),
  });
  return card("API keys", mayWrite && button("Issue key", issue, "slim"), list.element);
}
