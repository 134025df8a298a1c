import { link } from "../api.js";
import { ask, confirmDanger, toast } from "../dialog.js";
import { fill, h } from "../dom.js";
import { distance, limitExtras, limitName, limitParts, limitText, plural, rateKey, roundRate, unitSeconds } from "../format.js";
import { badge, button, card, empty, field, pageHead, select } from "../widgets.js";

const windowUnits = [...Object.keys(unitSeconds), "week", "month", "year"];
const largestBucket = 2 ** 32 - 1;
const largestWindow = 1e15;
const mostConcurrent = 1e9;
const wholeNumber = (name, value, max) => h("input", { type: "number", name, value, required: true, min: 0, max, step: 1 });

/** The fields of one limit. read returns it as edited, with all else as it was. */
function limitEditor(limit, i) {
  const group = (...fields) => h("fieldset", limitName(limit) && h("legend", limitName(limit)), h(".fields", fields));
  if (limit.unlimited) return { element: group(h("span.muted", "Unlimited. Only the rule file or the API can change that.")), read: () => limit };

  if ("concurrent" in limit) {
    const concurrent = wholeNumber(`concurrent-${i}`, limit.concurrent, mostConcurrent);
    const lease = h("input", { name: `lease-${i}`, value: limit.lease ?? "", placeholder: "5m", autocomplete: "off" });
    return {
      element: group(field("Open at once", concurrent), field("Lease", lease, "The longest that a request counts as open, such as 30s or 10m.")),
      read: () => ({ ...limit, concurrent: concurrent.valueAsNumber, lease: lease.value.trim() || undefined }),
    };
  }

  if ("capacity" in limit) {
    const rate = roundRate(limit[rateKey(limit)]);
    const capacity = wholeNumber(`capacity-${i}`, limit.capacity, largestBucket);
    const amount = h("input", { type: "number", name: `rate-${i}`, value: rate.amount, required: true, min: 0, step: "any" });
    const unit = select({ name: `unit-${i}` }, Object.keys(unitSeconds), rate.unit);
    return {
      element: group(field("Capacity", capacity), field(limit.leak_rate ? "Leaks" : "Refills", amount), field("Per", unit)),
      read() {
        const untouched = amount.valueAsNumber === rate.amount && unit.value === rate.unit;
        const edited = !untouched && { [rateKey(limit)]: amount.valueAsNumber / unitSeconds[unit.value] };
        return { ...limit, capacity: capacity.valueAsNumber, ...edited };
      },
    };
  }

  const requests = wholeNumber(`requests-${i}`, limit.requests_per_unit, largestWindow);
  const unit = select({ name: `unit-${i}` }, windowUnits, limit.unit);
  return {
    element: group(field("Requests", requests), field(`Per ${limit.unit_multiplier ?? ""}`, unit, "Another unit starts usage afresh.")),
    read: () => ({ ...limit, requests_per_unit: requests.valueAsNumber, unit: unit.value }),
  };
}

function showLimit(limit) {
  const [size, rest] = limitParts(limit);
  return h(".limit", h("span.muted.small", limitName(limit)), h("p", h("span.size", size), ` ${rest}`), h("p.muted.small", limitExtras(limit)));
}

function fileVersion(tier) {
  const inForce = new Set(tier.limits.map((limit) => JSON.stringify(limit)));
  const differing = tier.file.filter((limit) => !inForce.has(JSON.stringify(limit)));
  const same = differing.length === 0 && tier.file.length === tier.limits.length;
  return h(".in-file",
    h("p.muted", `Edited ${distance(tier.overridden_at)}. `, same ? "The rule file says the same." : "The rule file says:"),
    !same && (differing.length > 0 ? differing : tier.file).map((limit) => h("p", limitText(limit))));
}

function tierCard({ domain, resource, mayWrite }, tier, reload) {
  const override = resource.at("tiers", tier.name, "override");
  const reach = `It applies at once on every replica, to ${plural(tier.accounts, "account")}`;

  function edit() {
    const editors = tier.limits.map(limitEditor);
    ask({
      title: `Edit tier ${tier.name}`, action: "Save", onStale: reload,
      body: [editors.map(({ element }) => element), h("p.muted.small", `${reach}. What differs from the rule file holds until you revert it, and the rest follows the file.`)],
      async submit() {
        await override.put({ limits: editors.map(({ read }) => read()) }, tier.etag);
        toast(`Saved tier ${tier.name}`);
        await reload();
      },
    });
  }
  const revert = () => confirmDanger(`Revert tier ${tier.name}?`, `The edit is dropped. ${reach}.`, "Revert", async () => {
    await override.delete(tier.etag);
    toast(`Reverted tier ${tier.name}`);
    await reload();
  }, reload);

  return card(tier.name, h(".row", tier.missing && badge("not in the rules", "bad"), tier.override && badge("edited", "warn")),
    h(".body.stack", tier.limits.map(showLimit), tier.override && tier.file && fileVersion(tier)),
    h("footer.spread",
      h("a", { href: link("accounts", { domain: domain.name, tier: tier.name }) }, plural(tier.accounts, "account")),
      mayWrite && h(".row",
        tier.override && button("Revert", revert, "slim.danger", `Revert ${tier.name}`),
        !tier.missing && button("Edit", edit, "slim", `Edit ${tier.name}`))));
}

export async function tiers(page) {
  const cards = h("");
  async function reload() {
    const { items } = await page.resource.at("tiers").get();
    fill(cards, items.length > 0
      ? h(".cards", items.map((tier) => tierCard(page, tier, reload)))
      : h(".card", empty("No tiers", "Add a tiers section to this domain's rule file, and they appear here.")));
  }
  await reload();
  return [pageHead("Tiers", "Your plans. What you change here holds on every replica. The rest follows the rule file."), cards];
}
