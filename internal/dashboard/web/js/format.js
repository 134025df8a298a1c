import { h } from "./dom.js";

export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");

export const unitSeconds = { second: 1, minute: 60, hour: 3600, day: 86400 };
const relative = new Intl.RelativeTimeFormat("en");

/** "5 minutes ago" or "in 2 days". */
export function distance(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, length] = Object.entries({ ...unitSeconds, year: 365 * 86400 }).findLast(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  return seconds <= 1 && seconds > -60 ? "just now" : relative.format(Math.round(seconds / length), unit);
}

/** A date and time in the browser's zone, with UTC on hover. */
export const moment = (time) => h("time", { datetime: time, title: time }, localTime(time));
export const localTime = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Restates a rate a second in the shortest unit that makes it whole, or else at least 1. */
export function roundRate(perSecond) {
  const choices = Object.entries(unitSeconds).map(([unit, seconds]) => ({ unit, amount: Number((perSecond * seconds).toPrecision(10)) }));
  return choices.find(({ amount }) => Number.isInteger(amount)) ?? choices.find(({ amount }) => amount >= 1) ?? choices.at(-1);
}

export const rateKey = (limit) => ("leak_rate" in limit ? "leak_rate" : "refill_rate");

/** A limit's headline figure, and the words that follow it. */
export function limitParts(limit) {
  if (limit.unlimited) return ["Unlimited", ""];
  if ("concurrent" in limit) return [count(limit.concurrent), `open at once${limit.lease ? `, each for up to ${limit.lease}` : ""}`];
  if ("capacity" in limit) {
    const { amount, unit } = roundRate(limit[rateKey(limit)]);
    const wait = limit.max_delay ? `, waits up to ${limit.max_delay}` : "";
    return [count(limit.capacity), `at once, ${limit.leak_rate ? "leaks" : "refills"} ${count(amount)} per ${unit}${wait}`];
  }
  const window = limit.unit_multiplier ? plural(limit.unit_multiplier, limit.unit) : limit.unit;
  return [count(limit.requests_per_unit), `per ${window}${limit.algorithm ? ", sliding" : ""}`];
}

export const limitName = (limit) => [limit.name, limit.scope && `scope ${limit.scope}`].filter(Boolean).join(", ");
export const limitExtras = ({ replaces, overdraft }) =>
  [replaces?.length > 0 && `replaces ${replaces.join(" and ")}`, overdraft && "may overdraw"].filter(Boolean).join(", ");

/** All that a limit says, so that two which differ never read the same. */
export const limitText = (limit) =>
  [limitName(limit) && `${limitName(limit)}:`, ...limitParts(limit), limitExtras(limit) && `(${limitExtras(limit)})`].filter(Boolean).join(" ");
