import { link } from "../api.js";
import { confirmDanger, onSubmit, toast } from "../dialog.js";
import { fill, h } from "../dom.js";
import { words } from "../format.js";
import { badge, button, card, field, gauge, notice, shortPosition } from "../widgets.js";

const refusals = new Set(["denied", "unknown_key", "unknown_tier", "suspended", "unavailable", "too_large"]);
const tone = (outcome) => (refusals.has(outcome) ? "bad" : outcome === "limited" ? "accent" : outcome === "unmatched" ? "warn" : "good");
const headline = (outcome) => (outcome === "limited" ? "Has limits" : words(outcome).replace(/^./, (first) => first.toUpperCase()));

/** A form that takes one descriptor. A value may be a key, so it goes in no address and is not kept. */
export function explainCard({ domain, resource, mayResetUsage }, keys) {
  const [rows, errors, answer] = [h(".stack"), h(".stack"), h(".stack", { "aria-live": "polite" })];

  function addRow() {
    const key = h("input", { name: "key", required: true, list: keys.id, autocomplete: "off", placeholder: "remote_address" });
    const value = h("input", { name: "value", autocomplete: "off", spellcheck: "false", placeholder: "192.0.2.1" });
    const remove = () => {
      row.remove();
      (rows.querySelector("input") ?? addRow()).focus();
    };
    const row = h(".entry", field("Key", key), field("Value", value), button("×", remove, "", "Remove this entry"));
    rows.append(row);
    return key;
  }

  async function explain(entries) {
    const { items: [found] } = await resource.at("explain").ask({ descriptors: [{ entries }] });
    // The rules can be explained even when the store cannot be read.
    const usage = found.outcome === "limited" && await resource.at("usage").ask({ entries }).catch(() => null);
    const reset = () => confirmDanger("Reset this client's usage?", "Every limit shown is full again.", "Reset usage", async () => {
      await resource.at("usage").put({ entries, used: 0 });
      toast("Usage reset");
      await explain(entries);
    });
    fill(answer,
      notice(tone(found.outcome), headline(found.outcome), h("p", found.why)),
      found.steps.length > 0 && h("ol.steps", found.steps.map((step) => h("li", h("code", step.key), ` by ${step.by}, at `, shortPosition(step.position)))),
      (found.account || found.tier) && h(".row",
        found.account && h("a", { href: link("account", { domain: domain.name, id: found.account }) }, found.account),
        found.tier && badge(found.tier, "accent")),
      usage ? usage.limits.map((level) => gauge(level)) : found.limits.map((limit) => h("p", badge(limit.name, "accent"), ` ${limit.description}`)),
      mayResetUsage && usage && usage.limits.some((level) => level.used > 0) && h("", button("Reset usage", reset, "slim")));
  }

  addRow();
  const form = h("form.body.stack",
    h("p.muted", "See which rule a descriptor reaches, and what it has left. Nothing is spent."),
    rows, keys,
    h(".spread", button("Add entry", () => addRow().focus()), h("button.primary", { type: "submit" }, "Explain")),
    errors, answer);
  return card("Explain a descriptor", null, onSubmit(form, errors, () => {
    fill(answer);
    return explain([...rows.children].map((row) => {
      const [key, value] = row.querySelectorAll("input");
      return { key: key.value, value: value.value };
    }));
  }));
}
