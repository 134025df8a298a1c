// The card with an account's gauges.
import { confirmDanger, toast } from "../dialog.js";
import { h, refresh } from "../dom.js";
import { gauge, isResettable } from "../gauge.js";
import { live } from "../live.js";
import { button, card, empty } from "../widgets.js";

export function limitsCard({ resource, signal, mayResetUsage }, id) {
  const usage = resource.at("accounts", id, "usage");
  const actions = h(".row");

  function reset() {
    const effect = "Every limit of the account is full again, monthly ones too.";
    confirmDanger(`Reset the usage of ${id}?`, effect, "Reset usage", async () => {
      await usage.put({ used: 0 });
      toast(`Reset the usage of ${id}`);
    });
  }

  function draw({ limits }) {
    refresh(actions, mayResetUsage && isResettable(limits) && button("Reset usage", reset, "slim"));
    if (limits.length === 0) return empty("No limits apply", "No rule looks up API keys.");
    const gauges = limits.map((level) => gauge(level));
    return h(".body.stack", gauges);
  }

  return card("Limits", actions, live({ signal, pause: 1000, load: usage.get, draw }).element);
}
