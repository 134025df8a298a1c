// A domain's tiers, and their overrides.
import { link } from "../api.js";
import { ask, confirmDanger, toast } from "../dialog.js";
import { h } from "../dom.js";
import { distance, plural } from "../format.js";
import { limitEditor } from "../limit-editor.js";
import { limitExtras, limitName, limitParts, limitText } from "../limits.js";
import { live } from "../live.js";
import { badge, button, card, empty, pageHead } from "../widgets.js";

const reach = (tier) => `It applies at once on every replica, to ${plural(tier.accounts, "account")}.`;

function edit({ resource }, tier) {
  const editors = tier.limits.map((limit, index) => limitEditor(limit, index, { mayBeQuota: true }));
  const duration = "What differs from the rule file holds until you revert it, and the rest follows the file.";
  ask({
    title: `Edit tier ${tier.name}`,
    action: "Save",
    body: [editors.map(({ element }) => element), h("p.muted.small", `${reach(tier)} ${duration}`)],
    async submit() {
      const limits = editors.map(({ read }) => read());
      await resource.at("tiers", tier.name, "override").put({ limits }, tier.etag);
      toast(`Saved tier ${tier.name}`);
    },
  });
}

function revert({ resource }, tier) {
  confirmDanger(`Revert tier ${tier.name}?`, `The edit is dropped. ${reach(tier)}`, "Revert", async () => {
    await resource.at("tiers", tier.name, "override").delete(tier.etag);
    toast(`Reverted tier ${tier.name}`);
  });
}

function showLimit(limit) {
  const [size, rest] = limitParts(limit);
  return h(
    ".limit",
    h("span.muted.small", limitName(limit)),
    h("p", h("span.size", size), ` ${rest}`),
    h("p.muted.small", limitExtras(limit)),
  );
}

/** What the rule file says of a tier that has been edited. */
function fileVersion(tier) {
  const edited = `Edited ${distance(tier.overridden_at)}.`;
  const inForce = new Set(tier.limits.map((limit) => JSON.stringify(limit)));
  const differing = tier.file.filter((limit) => !inForce.has(JSON.stringify(limit)));
  const isSame = differing.length === 0 && tier.file.length === tier.limits.length;
  if (isSame) return h(".in-file", h("p.muted", `${edited} The rule file says the same.`));

  const shown = differing.length > 0 ? differing : tier.file;
  const lines = shown.map((limit) => h("p", limitText(limit)));
  return h(".in-file", h("p.muted", `${edited} The rule file says:`), lines);
}

function tierCard(page, tier) {
  const badges = [tier.missing && badge("not in the rules", "bad"), tier.override && badge("edited", "warn")];
  const accountsHref = link("accounts", { domain: page.domain.name, tier: tier.name });
  const actions = page.mayAdminister && [
    tier.override && button("Revert", () => revert(page, tier), "slim.danger", `Revert ${tier.name}`),
    !tier.missing && button("Edit", () => edit(page, tier), "slim", `Edit ${tier.name}`),
  ];
  const element = card(
    tier.name,
    h(".row", badges),
    h(".body.stack", tier.limits.map(showLimit), tier.override && tier.file && fileVersion(tier)),
    h("footer.spread", h("a", { href: accountsHref }, plural(tier.accounts, "account")), h(".row", actions)),
  );
  element.dataset.key = tier.name;
  return element;
}

const noTiers = () =>
  h(".card", empty("No tiers", "Add a tiers section to this domain's rule file, and they appear here."));

export function tiers(page) {
  function draw({ items }) {
    const cards = items.map((tier) => tierCard(page, tier));
    return cards.length > 0 ? h(".cards", cards) : noTiers();
  }
  const { element } = live({ signal: page.signal, load: page.resource.at("tiers").get, draw });
  const lead = "Your plans. What you change here holds on every replica. The rest follows the rule file.";
  return [pageHead("Tiers", lead), element];
}
