// One account's page. All of it follows changes that are made elsewhere.
import { link } from "../api.js";
import { h, refresh } from "../dom.js";
import { moment } from "../format.js";
import { poll } from "../live.js";
import { backLink } from "../place.js";
import { badge, card, empty, pageHead, problemNotice } from "../widgets.js";
import { accountActions } from "./account-actions.js";
import { limitsCard } from "./account-limits.js";
import { accountBadges } from "./accounts.js";
import { eventList } from "./audit.js";
import { keysCard } from "./keys.js";

function plannedMove({ tier, next_tier, tier_until, limits }) {
  const endsOwnLimits = limits && next_tier !== tier;
  return h("span", `Moves to ${next_tier} on `, moment(tier_until), endsOwnLimits && ", which ends its own limits");
}

const facts = (account) => [
  badge(account.tier, "accent"),
  accountBadges(account),
  account.next_tier && plannedMove(account),
  account.created_at && h("span", "Created ", moment(account.created_at)),
];

const noAccount = () => h(".card", empty("No such account", "It may have been deleted."));

export async function account(page) {
  const { domain, parameters, resource, signal } = page;
  const back = backLink("Accounts", "accounts", link("accounts", { domain: domain.name }));
  const target = resource.at("accounts", parameters.id ?? "");
  const first = await target.find();
  if (!first) return [back, pageHead("Account"), noAccount()];

  const { id } = first;
  const lead = h("span.row");
  const actions = h(".row");
  const trouble = h(".stack");
  const keys = keysCard(page, id);
  const history = eventList(page, { domain: domain.name, kind: "account", subject: id }, 5);
  const cards = h(".stack", limitsCard(page, id), keys.element, card("History", null, history.element));

  /** Shows the account as it is now, which is undefined once it has been deleted. */
  function show(current) {
    refresh(lead, current && facts(current));
    refresh(actions, current && page.mayWrite && accountActions(page, current));
    refresh(trouble, !current && noAccount());
    cards.hidden = !current;
    if (current) keys.showAccount(current);
  }

  async function update() {
    try {
      show(await target.find());
    } catch (problem) {
      refresh(trouble, problemNotice(problem, "This page is not current"));
    }
  }

  show(first);
  poll(signal, 2000, update);
  return [back, pageHead(id, lead, actions), trouble, cards];
}
