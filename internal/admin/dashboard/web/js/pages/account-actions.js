// The buttons that change an account. Each sends the etag of the account as its dialog described it.
import { link } from "../api.js";
import { ask, confirmDanger, toast } from "../dialog.js";
import { h } from "../dom.js";
import { button, field, select } from "../widgets.js";

const sentences = (...texts) => texts.filter(Boolean).join(" ");

export const takeOverNote = (account) =>
  account.source === "rules" && "From then on the rule file no longer sets its tier.";

/** Changes an account unless it has changed since it was read, and says done. */
export async function saveAccount({ resource }, account, change, done) {
  await resource.at("accounts", account.id).put(change, account.etag);
  toast(done);
}

/** Putting off a move that ends an account's own limits would extend them, which only an admin may do. */
export const mayPutOffMove = (page, { limits, tier, next_tier }) =>
  page.mayAdminister || !limits || !next_tier || next_tier === tier;

function changeTier(page, account) {
  // Choosing its own tier calls the move off.
  const tiers = page.domain.tiers.filter((tier) => tier !== account.tier || mayPutOffMove(page, account));
  const hint = sentences(
    "It applies at once, and usage carries over.",
    account.limits && "Its own limits end if you choose another tier.",
    account.next_tier && `The planned move to ${account.next_tier} is called off.`,
    takeOverNote(account),
  );
  ask({
    title: `Change the tier of ${account.id}`,
    action: "Change tier",
    body: field("Tier", select({ name: "tier" }, tiers, account.tier), hint),
    submit: ({ tier }) => saveAccount(page, account, { tier }, `${account.id} is now on ${tier}`),
  });
}

function suspend(page, account) {
  const effect = sentences("All its requests are refused until you resume it.", takeOverNote(account));
  const submit = () => saveAccount(page, account, { suspended: true }, `Suspended ${account.id}`);
  confirmDanger(`Suspend ${account.id}?`, effect, "Suspend", submit);
}

function resume(page, account) {
  ask({
    title: `Resume ${account.id}?`,
    action: "Resume",
    body: h("p.muted", "Its keys work again at once."),
    submit: () => saveAccount(page, account, { suspended: false }, `Resumed ${account.id}`),
  });
}

function remove({ domain, resource }, account) {
  ask({
    title: `Delete ${account.id}?`,
    action: "Delete account",
    danger: true,
    body: h("p.muted", "The keys issued to it are revoked for good. This cannot be undone."),
    submit: () => resource.at("accounts", account.id).delete(account.etag),
    onDone() {
      toast(`Deleted ${account.id}`);
      location.assign(link("accounts", { domain: domain.name }));
    },
  });
}

function suspensionButton(page, account) {
  const [text, act] = account.suspended ? ["Resume", resume] : ["Suspend", suspend];
  const control = button(text, () => act(page, account));
  control.dataset.key = "suspension"; // one button under either name, so that it keeps the focus
  return control;
}

export const accountActions = (page, account) => [
  page.domain.tiers.length > 0 && button("Change tier", () => changeTier(page, account), "primary"),
  suspensionButton(page, account),
  // The rule file would put a deleted account back.
  !account.in_rule_file && button("Delete", () => remove(page, account), "danger"),
];
