// The card with what is agreed with one account: its billing day, planned move, own limits and overage caps.
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { capsText, limitText } from "../limits.js";
import { live } from "../live.js";
import { Problem } from "../problem.js";
import { button, card, factList, field, select, wholeNumber } from "../widgets.js";
import { mayPutOffMove, saveAccount, takeOverNote } from "./account-actions.js";
import { editOwnLimits, limitsInForce } from "./own-limits.js";

const note = (text) => text && h("p.muted.small", text);

function editBillingDay(page, account) {
  const day = wholeNumber({ name: "billing_day", value: account.billing_day, required: true, min: 1, max: 31 });
  const hint = "Monthly limits reset on it, at midnight UTC, or on the last day of a shorter month.";
  const effect = "Moving it grants no fresh quota: this period lasts until the first new billing day after its end.";
  ask({
    title: `Billing day of ${account.id}`,
    action: "Save",
    body: [field("Day of the month", day, hint), note(effect), note(takeOverNote(account))],
    submit: () => saveAccount(page, account, { billing_day: day.valueAsNumber }, "Saved the billing day"),
  });
}

/** A time as a datetime-local field holds it: to the minute, in the browser's zone. */
function localInputValue(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, "2030-01-31T12:00".length);
}

function editMove(page, account) {
  const shownTime = account.tier_until && localInputValue(account.tier_until);

  function change({ next_tier, tier_until }) {
    if (!next_tier) return { next_tier: null, tier_until: null };
    if (tier_until === shownTime) return { next_tier }; // the stored time may have seconds
    const isAhead = new Date(tier_until) > Date.now();
    if (!isAhead) throw new Problem({ detail: "give a date and time in the future", field: "tier_until" });
    return { next_tier, tier_until: new Date(tier_until).toISOString() };
  }

  const choices = [["", "No move"], ...new Set([...page.domain.tiers, account.next_tier].filter(Boolean))];
  const time = h("input", { type: "datetime-local", name: "tier_until", value: shownTime, max: "9999-12-31T00:00" });
  ask({
    title: `Planned move of ${account.id}`,
    action: "Save",
    body: [
      field("Moves to", select({ name: "next_tier" }, choices, account.next_tier)),
      field("On", time, `In your time zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`),
      note(account.limits && "Its own limits end when it moves to another tier."),
      note(takeOverNote(account)),
    ],
    submit: (values) => saveAccount(page, account, change(values), "Saved the planned move"),
  });
}

/** The max_overage of each scope that can be capped. It is undefined for a cap left from another tier. */
function cappable(account, tier, nextTier) {
  const most = new Map(Object.keys(account.overage_caps ?? {}).map((name) => [name, undefined]));
  for (const { scope = "default", max_overage } of [...limitsInForce(account, tier), ...(nextTier?.limits ?? [])]) {
    if (max_overage) most.set(scope, Math.max(max_overage, most.get(scope) ?? 0));
  }
  return most;
}

function editCaps(page, account, most) {
  const caps = new Map(Object.entries(account.overage_caps ?? {}));
  const rows = [...most].map(([name, max], index) => {
    const input = wholeNumber({ name: `cap-${index}`, value: caps.get(name), placeholder: "No cap" });
    const hint = max ? `Without a cap, up to ${count(max)}.` : "Its tier has no such overage now.";
    return { name, input, element: field(`Scope ${name}`, input, hint) };
  });

  function submit() {
    const given = rows.filter(({ input }) => input.value !== "");
    const overage_caps = Object.fromEntries(given.map(({ name, input }) => [name, input.valueAsNumber]));
    return saveAccount(page, account, { overage_caps }, "Saved the overage caps");
  }

  const lead = h("p.muted", "The most overage that it may run up in a period, in each scope. 0 allows none.");
  const body = [lead, rows.map(({ element }) => element), note(takeOverNote(account))];
  ask({ title: `Overage caps of ${account.id}`, action: "Save", body, submit });
}

function plannedMove({ tier, next_tier, tier_until, limits }) {
  const endsOwnLimits = limits && next_tier !== tier;
  return h("span", `Moves to ${next_tier} on `, moment(tier_until), endsOwnLimits && ", which ends its own limits");
}

function strandedNote({ stranded_limits }) {
  return note(stranded_limits && `Not in force, since its tier has no such limit: ${stranded_limits.join(", ")}.`);
}

function contract(page, account, tiers) {
  const tierNamed = (name) => tiers.find((tier) => tier.name === name);
  const tier = tierNamed(account.tier);
  const most = cappable(account, tier, tierNamed(account.next_tier));
  const edit = (name, open) => page.mayWrite && button("Edit", open, "slim", `Edit ${name}`);
  const ownLimits = account.limits && [
    ...account.limits.map((limit) => h("p", limitText(limit))),
    strandedNote(account),
  ];
  const noCaps = most.size > 0 ? "None" : "Its tier has no overage";
  const mayMove = page.domain.tiers.length > 0 && mayPutOffMove(page, account);
  return factList([
    ["Billing day", `Day ${account.billing_day}`, edit("billing day", () => editBillingDay(page, account))],
    [
      "Planned move",
      account.next_tier ? plannedMove(account) : "None",
      mayMove && edit("planned move", () => editMove(page, account)),
    ],
    [
      "Own limits",
      ownLimits ?? "None",
      tier && page.mayAdminister && edit("own limits", () => editOwnLimits(page, account, tier)),
    ],
    [
      "Overage caps",
      account.overage_caps ? capsText(account.overage_caps) : noCaps,
      most.size > 0 && edit("overage caps", () => editCaps(page, account, most)),
    ],
  ]);
}

export function contractCard(page, id) {
  const { resource, signal } = page;
  const load = () => Promise.all([resource.at("accounts", id).get(), resource.at("tiers").get()]);
  const draw = ([account, tiers]) => contract(page, account, tiers.items);
  return card("Contract", null, live({ signal, load, draw }).element);
}
