// Limits, as the API gives them, in words.
import { count, plural, unitSeconds } from "./format.js";

/** Restates a rate a second in the shortest unit that makes it whole, or else at least 1. */
export function roundRate(perSecond) {
  const inUnit = ([unit, seconds]) => ({ unit, amount: Number((perSecond * seconds).toPrecision(10)) });
  const choices = Object.entries(unitSeconds).map(inUnit);
  const whole = choices.find(({ amount }) => Number.isInteger(amount));
  return whole ?? choices.find(({ amount }) => amount >= 1) ?? choices.at(-1);
}

/** The name of a bucket's rate. */
export const rateKey = (limit) => ("leak_rate" in limit ? "leak_rate" : "refill_rate");

const joinPresent = (parts, separator) => parts.filter(Boolean).join(separator);

function bucketWords(limit) {
  const { amount, unit } = roundRate(limit[rateKey(limit)]);
  const rate = `${limit.leak_rate ? "leaks" : "refills"} ${count(amount)} per ${unit}`;
  return joinPresent(["at once", rate, limit.max_delay && `waits up to ${limit.max_delay}`], ", ");
}

function windowWords(limit) {
  const length = limit.unit_multiplier ? plural(limit.unit_multiplier, limit.unit) : limit.unit;
  return joinPresent([`per ${length}`, limit.algorithm && "sliding"], ", ");
}

const concurrentWords = (limit) => joinPresent(["open at once", limit.lease && `each for up to ${limit.lease}`], ", ");

/** A limit's headline figure, and the words that follow it. */
export function limitParts(limit) {
  if (limit.unlimited) return ["Unlimited", ""];
  if ("concurrent" in limit) return [count(limit.concurrent), concurrentWords(limit)];
  if ("capacity" in limit) return [count(limit.capacity), bucketWords(limit)];
  return [count(limit.requests_per_unit), windowWords(limit)];
}

export const limitName = (limit) => joinPresent([limit.name, limit.scope && `scope ${limit.scope}`], ", ");

/** What a quota does at its size. An account's own limit may switch off what its tier's has. */
function quotaWords({ credit, max_overage, notify_at }) {
  return [
    credit && "then credit",
    credit === false && "no credit",
    max_overage > 0 && `up to ${count(max_overage)} of overage`,
    max_overage === 0 && "no overage",
    notify_at?.length > 0 && `notifies at ${notify_at.map((percent) => `${percent}%`).join(" and ")}`,
    notify_at?.length === 0 && "no notices",
  ];
}

export function limitExtras(limit) {
  const { replaces = [], overdraft } = limit;
  const replacing = replaces.length > 0 && `replaces ${replaces.join(" and ")}`;
  return joinPresent([...quotaWords(limit), replacing, overdraft && "may overdraw"], ", ");
}

/** An account's overage_caps. */
export function capsText(caps) {
  const capText = ([scope, most]) => (most > 0 ? `at most ${count(most)} in ${scope}` : `no overage in ${scope}`);
  return Object.entries(caps).map(capText).join(", ");
}

/** All that a limit says, so that two which differ never read the same. */
export function limitText(limit) {
  const name = limitName(limit);
  const extras = limitExtras(limit);
  return joinPresent([name && `${name}:`, ...limitParts(limit), extras && `(${extras})`], " ");
}
