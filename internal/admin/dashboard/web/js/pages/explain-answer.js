// What the rules make of a descriptor, with all that could make that answer misleading.
import { api, link } from "../api.js";
import { ask, toast } from "../dialog.js";
import { h } from "../dom.js";
import { capitalize, words } from "../format.js";
import { gauge } from "../gauge.js";
import { badge, button, notice, shortPosition, technicalDetail } from "../widgets.js";
import { mayReset, resetCaveats } from "./limits-card.js";
import { overriddenNote } from "./overrides.js";

const refusals = new Set([
  "denied",
  "unknown_key",
  "unknown_tier",
  "suspended",
  "forbidden_scope",
  "unavailable",
  "too_large",
]);

const withoutRedis = {
  local: "Meanwhile each replica limits from its own memory, to its share of what was left.",
  allow: "Meanwhile requests are allowed without any limit.",
  deny: "Meanwhile requests that have a limit are refused.",
};

/** Asks about a descriptor's entries. The rules can be explained even when the store cannot be read. */
export async function loadAnswer(resource, entries) {
  const explaining = resource.at("explain").ask({ descriptors: [{ entries }] });
  const [status, { items }] = await Promise.all([api("status").get(), explaining]);
  const answer = { entries, status, found: items[0] };
  if (answer.found.outcome !== "limited") return answer;
  try {
    const { limits } = await resource.at("usage").ask({ entries });
    return { ...answer, levels: limits };
  } catch (usageProblem) {
    return { ...answer, usageProblem };
  }
}

const isSpent = (level) => !level.unlimited && !level.shadow && level.remaining === 0;

function verdict({ found, levels, status }) {
  const { outcome, why } = found;
  const isOverLimit = levels?.some(isSpent);
  const headline = isOverLimit
    ? "A limit is used up"
    : capitalize(outcome === "limited" ? "has limits" : words(outcome));
  const refuses = isOverLimit || refusals.has(outcome);
  if (refuses && status.shadow_mode)
    return notice("warn", `${headline}, but shadow mode lets it through`, h("p", `Out of shadow mode: ${why}`));
  if (refuses) return notice("bad", headline, h("p", why));
  const tone = { limited: "accent", unmatched: "warn" }[outcome] ?? "good";
  return notice(tone, headline, h("p", why));
}

function caveats({ status, usageProblem }) {
  const shadowMode = h("p", "Everything is counted, and nothing is refused.");
  const oldAccounts = h("p", "Its database does not answer, so it may not know of the latest keys and ranges.");
  return [
    status.shadow_mode && notice("warn", "Shadow mode is on", shadowMode),
    usageProblem && unknownUsage(usageProblem, status.store),
    !status.accounts_current && notice("warn", "This replica's accounts are not current", oldAccounts),
  ];
}

function unknownUsage(problem, store) {
  const cause = store.kind === "redis" ? `Redis does not answer. ${withoutRedis[store.on_failure]}` : problem.message;
  return notice("warn", "What it has left is not known", h("p", cause), technicalDetail(problem.technical));
}

function askToReset({ resource }, { entries, found, levels }) {
  const descriptor = entries.map(({ key, value }) => `${key}=${value}`).join(", ");
  // With an account, a value is a key, which has no place in a title.
  const whose = found.account ?? descriptor;
  ask({
    title: `Reset the usage of ${whose}?`,
    action: "Reset usage",
    danger: true,
    body: [
      h("p.muted", `These limits are full again: ${found.limits.map((limit) => limit.name).join(", ")}.`),
      resetCaveats(levels).map((text) => h("p.muted", text)),
      found.shared && notice("warn", "This usage is shared", h("p", found.shared)),
    ],
    async submit() {
      await resource.at("usage").put({ entries, used: 0 });
      toast(`Reset the usage of ${whose}`);
    },
  });
}

const stepItem = (step) => h("li", h("code", step.key), ` by ${step.by}, at `, shortPosition(step.position));
const limitLine = (limit) => h("p", badge(limit.name, "accent"), ` ${limit.description}`);

export function drawAnswer(page, answer) {
  const { found, levels } = answer;
  const accountHref = link("account", { domain: page.domain.name, id: found.account });
  const keyHref = link("key", { domain: page.domain.name, id: found.key_id });
  const canReset = levels?.some((level) => level.used > 0) && mayReset(page, levels);
  return [
    h("", { role: "status" }, verdict(answer)),
    caveats(answer),
    found.steps.length > 0 && h("ol.steps", found.steps.map(stepItem)),
    h(
      ".row",
      found.account && h("a", { href: accountHref }, found.account),
      found.key_id && h("a", { href: keyHref }, `key ${found.key_id}`),
      found.tier && badge(found.tier, "accent"),
    ),
    levels ? levels.map((level) => gauge(level)) : found.limits.map(limitLine),
    found.limits.map(overriddenNote),
    found.shared && h("p.muted.small", found.shared),
    canReset &&
      h(
        ".row",
        button("Reset usage", () => askToReset(page, answer), "slim"),
      ),
  ];
}
