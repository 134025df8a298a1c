// The card with an account's API keys.
import { ask, confirmDanger, showSecret, toast } from "../dialog.js";
import { h, refresh } from "../dom.js";
import { expiry, expiryField, expiryNote } from "../expiry.js";
import { moment } from "../format.js";
import { pagedList } from "../list.js";
import { badge, button, card, empty, table } from "../widgets.js";

const statusTones = { active: "good", revoked: "bad" };

function statusBadges({ status, former_account }) {
  return h(".row", badge(status, statusTones[status]), former_account && badge("former account"));
}

function revoke({ resource }, key) {
  const effect = `Requests of ${key.account} with this key are refused at once. This cannot be undone.`;
  confirmDanger(`Revoke key ${key.id}?`, effect, "Revoke key", async () => {
    await resource.at("keys", key.id).delete();
    toast(`Revoked key ${key.id}`);
  });
}

function keyTable(page, keys) {
  function revokeButton(key) {
    const canRevoke = page.mayWrite && key.status !== "revoked";
    return canRevoke && button("Revoke", () => revoke(page, key), "slim.danger", `Revoke key ${key.id}`);
  }
  const columns = [
    ["Key ID", (key) => h("code", key.id), "brief"],
    ["Status", statusBadges],
    ["Issued", (key) => (key.created_at ? moment(key.created_at) : "In the rule file"), "muted.wide-only"],
    ["Expiry", expiryNote, "muted.long"],
    ["", revokeButton, "end"],
  ];
  return table(columns, keys, "stacked");
}

/** showAccount must be given the account whenever that is read, since not every account can be issued a key. */
export function keysCard(page, accountID) {
  const keys = page.resource.at("accounts", accountID, "keys");
  const actions = h(".row");
  const list = pagedList({
    name: "keys",
    signal: page.signal,
    size: 10,
    load: keys.get,
    draw: (items) => keyTable(page, items),
    none: () => empty("No keys yet", "The account needs one to call your API."),
  });

  function issue() {
    ask({
      title: `Issue a key to ${accountID}`,
      action: "Issue key",
      body: [h("p.muted", "All of an account's keys share its limits."), expiryField()],
      submit: (values) => keys.post({ expires_at: expiry(values) }),
      onDone({ key, id }) {
        showSecret({ noun: "key", secret: key, details: ["From now on it is listed by its ID, ", h("code", id), "."] });
        list.restart();
      },
    });
  }

  function showAccount(account) {
    if (!page.mayWrite) return;
    const onlyInFile = h("span.muted.small", "Its keys are in the rule file. To issue one here, set its tier first.");
    refresh(actions, account.source === "live" ? button("Issue key", issue, "slim") : onlyInFile);
  }

  return { element: card("API keys", actions, list.element), showAccount };
}
