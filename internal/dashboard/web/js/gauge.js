// How much is left of a limit. A level is one item of the API's usage.
import { h } from "./dom.js";
import { count, distance } from "./format.js";
import { badge } from "./widgets.js";

/** The share below which a gauge warns. */
const lowShare = 0.2;

/** What is left of a limit that is not used at all. */
const fullAmount = (level) => level.usable ?? level.size;

const shareLeft = (level) => (level.unlimited ? Infinity : level.remaining / Math.max(fullAmount(level), 1));

/** The level with the smallest share left, if there is any. */
export const tightest = (levels) => levels.toSorted((a, b) => shareLeft(a) - shareLeft(b))[0];

/** Reports whether there is any usage that could be reset. */
export const isResettable = (levels) => levels.some((level) => !level.unlimited);

function tone(share) {
  if (share === 0) return "bad";
  return share < lowShare ? "warn" : "good";
}

/** When a limit is full again. A concurrent one is as soon as its requests end, so it says how many are open. */
function usageNote(level) {
  if (level.concurrent) return `${count(level.used)} open now`;
  const owed = level.used > level.size ? `${count(level.used - level.size)} overdrawn, ` : "";
  return `${owed}full again ${distance(level.reset_at)}`;
}

function description(level) {
  return level.usable ? `${level.description}, which lets ${count(level.usable)} in at once` : level.description;
}

function track(level, amount) {
  const bar = h("");
  bar.style.width = `${100 * shareLeft(level)}%`;
  const meter = {
    role: "meter",
    "aria-label": level.name,
    "aria-valuetext": amount,
    "aria-valuemin": 0,
    "aria-valuemax": fullAmount(level),
    "aria-valuenow": level.remaining,
  };
  return h(".track", meter, bar);
}

/** A brief gauge is for a table's cell. */
export function gauge(level, { brief = false } = {}) {
  const name = h(brief ? "span.muted" : "strong", level.name);
  const title = h(".row", name, level.scope && badge(level.scope), level.shadow && badge("shadow", "warn"));
  if (level.unlimited) return h(".gauge", h(".spread", title, h("span.muted", "Unlimited")));

  const amount = `${count(level.remaining)} of ${count(fullAmount(level))} left`;
  const notes = h(".spread.muted.small", h("span", description(level)), level.used > 0 && h("span", usageNote(level)));
  return h(
    `.gauge.${tone(shareLeft(level))}`,
    h(".spread", title, h("span.amount", amount)),
    track(level, amount),
    !brief && notes,
  );
}
