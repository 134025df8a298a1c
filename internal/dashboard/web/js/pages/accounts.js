import { link, Problem } from "../api.js";
import { ask, toast } from "../dialog.js";
import { h, poll, refresh } from "../dom.js";
import { moment } from "../format.js";
import { badge, button, empty, field, gauge, notice, pagedList, pageHead, searchBox, select, shareLeft, table } from "../widgets.js";

export const accountBadges = (account) => [
  account.suspended && badge("suspended", "bad"),
  account.limits && badge("own limits", "warn"),
  account.source === "rules" && badge("rule file"),
];

function create({ domain, resource }) {
  ask({
    title: "New account", action: "Create account",
    body: [
      field("Account ID", h("input", { name: "account", required: true, maxlength: 256, autocomplete: "off" }), "Your backend receives it with each request."),
      field("Tier", select({ name: "tier" }, domain.tiers)),
    ],
    async submit({ account, tier }) {
      if (!account.trim()) throw new Problem({ detail: "the ID cannot be blank", field: "account" });
      const target = resource.at("accounts", account.trim());
      // PUT would quietly move an existing account to this tier.
      const taken = await target.find();
      if (taken) throw new Problem({ detail: "an account with this ID exists already", field: "account" });
      const { id } = await target.put({ tier });
      toast(`Created ${id}`);
      location.assign(link("account", { domain: domain.name, id }));
    },
  });
}

// A search may be a pasted key, so it stays out of the address, and so out of the browser's history.
let lastSearch = "";
addEventListener("signedout", () => (lastSearch = ""));

/** Turns a key that Tollgate issued into its ID, because a proxy may log what is searched for. */
async function withoutKey(search = "") {
  const [key] = search.match(/tg_[A-Z2-7]{26}/) ?? [];
  if (!key) return search;
  if (!crypto.subtle) throw new Problem({ detail: "that is a key, and this connection is not encrypted. Search for the key's ID" });
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(key));
  return new DataView(digest).getBigUint64(0).toString(16).padStart(16, "0");
}

export function accounts(page) {
  const { domain, resource, parameters, signal } = page;
  const filter = { search: parameters.searched && lastSearch, tier: parameters.tier };
  const createButton = () => page.mayWrite && domain.tiers.length > 0 && button("New account", () => create(page), "primary");
  let levels = new Map();

  async function measure() {
    for (const [id, cell] of levels) {
      if (signal.aborted) return;
      try {
        const [tightest] = (await resource.at("accounts", id, "usage").get()).limits.sort((a, b) => shareLeft(a) - shareLeft(b));
        refresh(cell, tightest ? gauge(tightest, { brief: true }) : h("span.muted.small", "No limit"));
      } catch (problem) {
        refresh(cell, h("span.muted.small", { title: problem.message }, "Unknown"));
      }
    }
  }

  const list = pagedList({
    load: async (paging) => resource.at("accounts").get({ tier: filter.tier, search: await withoutKey(filter.search), ...paging }),
    draw(items) {
      levels.clear(); // which ends a measure of the page before
      levels = new Map(items.map(({ id }) => [id, h("")]));
      measure();
      return table([
        ["Account", (account) => h(".row", h("a", { href: link("account", { domain: domain.name, id: account.id }) }, account.id), accountBadges(account))],
        ["Tier", (account) => badge(account.tier, "accent")],
        ["Tightest limit", (account) => levels.get(account.id), "level"],
        ["Created", (account) => account.created_at && moment(account.created_at), "end.muted.wide-only"],
      ], items, "stacked");
    },
    none() {
      levels.clear();
      if (filter.search || filter.tier) return empty("No account matches", "Search for part of an account's ID, or the whole ID of one of its keys.");
      return empty("No accounts yet", domain.tiers.length > 0 ? "An account has a tier and API keys." : "Accounts need tiers, and this domain's rules have none.", createButton());
    },
  });
  poll(signal, 5000, measure);

  function narrow(change) {
    if (signal.aborted) return;
    lastSearch = Object.assign(filter, change).search;
    history.replaceState(null, "", link("accounts", { domain: domain.name, tier: filter.tier, searched: Boolean(lastSearch) }));
    list.restart();
  }

  const tierChoices = [["", "All tiers"], ...domain.tiers];
  return [
    pageHead("Accounts", "Your customers, their tiers and what they have left, across all replicas.", createButton()),
    !domain.takes_keys && notice("warn", "No rule of this domain looks up API keys", h("p", "Accounts take effect once a rule has ", h("code", "tier_from: api_keys"), ".")),
    h(".row.filters",
      searchBox("Search by account or key ID", filter.search, (search) => narrow({ search })),
      select({ "aria-label": "Tier", onchange: ({ target }) => narrow({ tier: target.value }) }, tierChoices, filter.tier)),
    h("section.card", list.element),
  ];
}
