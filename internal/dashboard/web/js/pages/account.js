import { link } from "../api.js";
import { ask, confirmDanger, toast } from "../dialog.js";
import { h, poll, refresh } from "../dom.js";
import { moment } from "../format.js";
import { badge, button, card, empty, failure, field, gauge, pageHead, select } from "../widgets.js";
import { accountBadges } from "./accounts.js";
import { eventList } from "./audit.js";
import { keysCard } from "./keys.js";

function actions({ domain, reload }, account, target) {
  const save = async (change, done) => {
    await target.put(change, account.etag);
    toast(done);
    reload();
  };
  const takeOver = account.source === "rules" ? " From then on the rule file no longer sets its tier." : "";
  const own = account.limits ? " Its own limits end if you choose another tier." : "";
  const planned = account.next_tier ? ` The planned move to ${account.next_tier} is called off.` : "";

  const changeTier = () => ask({
    title: `Change the tier of ${account.id}`, action: "Change tier", onStale: reload,
    body: field("Tier", select({ name: "tier" }, domain.tiers, account.tier), `It applies at once, and usage carries over.${own}${planned}${takeOver}`),
    submit: ({ tier }) => save({ tier }, `${account.id} is now on ${tier}`),
  });
  const suspend = () => confirmDanger(`Suspend ${account.id}?`, `All its requests are refused until you resume it.${takeOver}`, "Suspend",
    () => save({ suspended: true }, `Suspended ${account.id}`), reload);
  const resume = () => ask({
    title: `Resume ${account.id}?`, body: h("p.muted", "Its keys work again at once."), action: "Resume", onStale: reload,
    submit: () => save({ suspended: false }, `Resumed ${account.id}`),
  });
  const remove = () => confirmDanger(`Delete ${account.id}?`, "The keys issued to it are revoked for good. This cannot be undone.", "Delete account", async () => {
    await target.delete(account.etag);
    toast(`Deleted ${account.id}`);
    location.assign(link("accounts", { domain: domain.name }));
  }, reload);

  return [
    button("Change tier", changeTier, "primary"),
    account.suspended ? button("Resume", resume) : button("Suspend", suspend),
    account.source === "live" && button("Delete", remove, "danger"),
  ];
}

function limitsCard({ signal, mayResetUsage }, account, usage, changed) {
  const gauges = h(".body.stack");
  async function measure() {
    try {
      const { limits } = await usage.get();
      refresh(gauges, limits.length > 0 ? limits.map((level) => gauge(level)) : empty("No limits apply", "No rule looks up API keys."));
    } catch (problem) {
      refresh(gauges, failure(problem));
    }
  }
  const reset = () => confirmDanger(`Reset the usage of ${account.id}?`, "Every limit is full again, monthly ones too.", "Reset usage", async () => {
    await usage.put({ used: 0 });
    toast("Usage reset");
    measure();
    changed();
  });
  poll(signal, 1000, measure);
  return card("Limits", mayResetUsage && button("Reset usage", reset, "slim"), gauges);
}

export async function account(page) {
  const { domain, parameters, resource } = page;
  const back = h("a", { href: link("accounts", { domain: domain.name }) }, "← Accounts");
  const target = resource.at("accounts", parameters.id ?? "");
  const account = await target.find();
  if (!account) return [back, pageHead("Account"), h(".card", empty("No such account", "It may have been deleted."))];

  const history = eventList(page.status, { domain: domain.name, subject: account.id }, 5);
  const endsOwnLimits = account.limits && account.next_tier !== account.tier;
  const facts = h("span.row", badge(account.tier, "accent"), accountBadges(account),
    account.next_tier && h("span", `Moves to ${account.next_tier} on `, moment(account.tier_until), endsOwnLimits && ", which ends its own limits"),
    account.created_at && h("span", "Created ", moment(account.created_at)));
  return [
    back,
    pageHead(account.id, facts, page.mayWrite && actions(page, account, target)),
    limitsCard(page, account, target.at("usage"), history.restart),
    keysCard(page, target.at("keys"), history.restart),
    card("History", null, history.element),
  ];
}
