import { h } from "../dom.js";
import { distance, plural } from "../format.js";
import { badge, card, empty, pagedList, pageHead, searchBox, shortPosition } from "../widgets.js";
import { explainCard } from "./explain.js";

function matches(rule) {
  if (rule.value) return h("code", `= ${rule.value}`);
  const text = { any: "each value", value: "one value", wildcard: "a wildcard", ranges: plural(rule.ranges ?? 0, "range") }[rule.match];
  return h("span.muted", text);
}

function tierSource({ tier_from, scope, default_tier }) {
  return [
    tier_from === "api_keys" ? "The limits of the key's tier" : "The limits of the tier in the descriptor",
    scope && `, in scope ${scope}`,
    default_tier ? `. Unknown ones get ${default_tier}.` : ". Unknown ones are refused.",
  ];
}

function showRule(rule) {
  const item = h(`li.${rule.depth > 0 ? "nested" : ""}`, { "aria-level": rule.depth + 1 }, h("",
    h(".spread",
      h(".row", h("code.key", rule.key), matches(rule),
        rule.action && badge(rule.action, rule.action === "deny" ? "bad" : "good"), rule.shadow && badge("shadow", "warn")),
      shortPosition(rule.position)),
    rule.tier_from && h("p", tierSource(rule)),
    rule.limits.map((limit) => h("p", badge(limit.name, "accent"), ` ${limit.description}`)),
    rule.action && h("p.muted.small", "Known in metrics as ", h("code", rule.label))));
  item.style.setProperty("--depth", rule.depth);
  return item;
}

export function rules(page) {
  const { resource, parameters, status } = page;
  let search = parameters.search;
  const keys = h("datalist", { id: "rule-keys" });
  const list = pagedList({
    size: 100,
    load: (paging) => resource.at("rules").get({ search, ...paging }),
    draw(items) {
      keys.replaceChildren(...[...new Set(items.map((rule) => rule.key))].map((value) => h("option", { value })));
      return h("ul.tree", items.map(showRule));
    },
    none: () => (search ? empty("No rule matches", "Search for a key, a limit's name, a label from the metrics, or a file.") : empty("This domain has no rules")),
  });
  const box = searchBox("Search rules", search, (text) => {
    search = text;
    list.restart();
  });

  return [
    pageHead("Rules", [`Domain ${page.domain.name}, version `, h("code", status.rules.version), `, loaded by this replica ${distance(status.rules.loaded_at)}.`]),
    h(".columns.rules-page",
      card("Descriptors", box, list.element, h("footer.muted.small", "A rule's value may be a secret, so it is left in the file, at the line shown.")),
      explainCard(page, keys)),
  ];
}
