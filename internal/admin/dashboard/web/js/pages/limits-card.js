// The card with the gauges of an account or of a key, and the buttons that reset them.
import { confirmDanger, toast } from "../dialog.js";
import { h, refresh } from "../dom.js";
import { gauge } from "../gauge.js";
import { live } from "../live.js";
import { button, card } from "../widgets.js";

/** What a reset of some levels does not undo, or does besides. */
export function resetCaveats(levels) {
  const caveats = [
    levels.some((level) => level.paid) && "Credit that was spent does not come back, and overage stays counted.",
    levels.some((level) => level.held) && "What open requests hold stays held.",
    levels.some((level) => level.quota) && "The usage to be invoiced stays as it is.",
    levels.some((level) => level.concurrent) && "Open leases are dropped, though their requests go on.",
  ];
  return caveats.filter(Boolean);
}

const isOfKey = ({ name }) => name === "key" || name.startsWith("key:");

/** Whether the role may reset all of some levels. An account's quota needs an admin. */
export function mayReset({ mayResetUsage, mayResetQuotas }, levels) {
  return mayResetUsage && (mayResetQuotas || levels.every((level) => !level.quota || isOfKey(level)));
}

/** usage is the resource with the levels, and owner names whose they are. none is drawn if there are no levels. */
export function limitsCard(page, { title, usage, owner, none }) {
  const actions = h(".row");

  /** With no name it resets every limit. */
  function reset(levels, name) {
    const what = name ?? "the usage";
    const subject = name ? `Only the limit ${name} starts` : "Every limit here, monthly ones too, starts";
    const namesakes = name && levels.length > 1 && `That is the name of ${levels.length} limits, and all are reset.`;
    const effect = [`${subject} again from nothing used.`, namesakes, ...resetCaveats(levels)].filter(Boolean);
    confirmDanger(`Reset ${what} of ${owner}?`, effect.join(" "), name ? "Reset limit" : "Reset usage", async () => {
      await usage.put({ limit: name, used: 0 });
      toast(`Reset ${what} of ${owner}`);
    });
  }

  function draw({ limits }) {
    const limited = limits.filter((level) => !level.unlimited);
    const byName = Map.groupBy(limited, (level) => level.name);

    function resetButton({ name }) {
      const isOneOfSeveral = byName.size > 1 && byName.has(name);
      const isOffered = isOneOfSeveral && mayReset(page, byName.get(name));
      return isOffered && button("Reset", () => reset(byName.get(name), name), "slim", `Reset ${name}`);
    }

    const mayResetAll = limited.length > 0 && mayReset(page, limited);
    refresh(actions, mayResetAll && button("Reset usage", () => reset(limited), "slim"));
    if (limits.length === 0) return none();
    const gauges = limits.map((level) => gauge(level, { action: resetButton(level) }));
    return h(".body.stack", gauges);
  }

  return card(title, actions, live({ signal: page.signal, pause: 1000, load: usage.get, draw }).element);
}
