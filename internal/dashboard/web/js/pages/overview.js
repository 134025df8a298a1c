import { api, link } from "../api.js";
import { timeChart } from "../chart/index.js";
import { h, refresh } from "../dom.js";
import { count, distance, plural, words } from "../format.js";
import { poll } from "../live.js";
import { badge, button, card, empty, notice, pageHead, table } from "../widgets.js";

const series = [
  { key: "allowed", name: "Allowed", tone: "allowed" },
  { key: "refused", name: "Refused", tone: "refused" },
  { key: "would_refuse", name: "Would be refused", tone: "would-refuse" },
];

const spans = [[60, "1 min"], [300, "5 min"], [900, "15 min"], [3600, "1 hour"]];

const withoutRedis = {
  local: "Each replica limits from its own memory, to its share of what was left.",
  allow: "Requests are allowed without any limit.",
  deny: "Requests that have a limit are refused.",
};

const databaseNames = { sqlite: "SQLite", postgres: "PostgreSQL" };

function notices({ store, database, rules, shadow_mode, accounts_current }) {
  const databaseIsDown = database.kind !== "none" && !database.healthy;
  return [
    !store.healthy && notice("bad", "Redis does not answer", h("p", withoutRedis[store.on_failure]), store.error && h("pre", store.error)),
    databaseIsDown && notice("bad", "The database does not answer",
      h("p", "Keys that this replica has loaded go on working. Changes fail until it is back."), database.error && h("pre", database.error)),
    rules.error && notice("bad", "The latest rules were refused",
      h("p", rules.loaded_at ? `Version ${rules.version} stays in force.` : "No rules are in force yet."), h("pre", rules.error)),
    !databaseIsDown && !accounts_current && notice("warn", "Accounts are not loaded yet", "This replica admits no key until they are."),
    shadow_mode && notice("warn", "Shadow mode is on", "Everything is counted, and nothing is refused."),
  ];
}

function tiles({ store, database, rules, replica, started_at }) {
  const tile = (name, value, note) => h(".card.tile", h("span.muted.small", name), h("strong", value), h("span.muted.small", note));
  const dot = (good) => h(`span.dot.${good ? "good" : "bad"}`);
  return [
    store.kind === "redis"
      ? tile("Store", [dot(store.healthy), store.healthy ? "Redis is up" : "Redis is down"], `Used by ${plural(store.replicas, "replica")}`)
      : tile("Store", [dot(true), "In memory"], "Usage is this replica's alone"),
    database.kind === "none"
      ? tile("Database", "None", "Accounts come from the rule files")
      : tile("Database", [dot(database.healthy), `${databaseNames[database.kind]} is ${database.healthy ? "up" : "down"}`], "Accounts, keys and the audit trail"),
    tile("Rules", [dot(!rules.error && rules.loaded_at), h("code", rules.version || "none")], rules.loaded_at ? `Loaded ${distance(rules.loaded_at)}` : "Not loaded yet"),
    tile("Replica", replica || "Unnamed", `Started ${distance(started_at)}`),
  ];
}

const scope = ({ store }) => store.replicas > 1
  ? `These figures are this replica's, one of ${store.replicas}, and not the fleet's. Prometheus has the sum.`
  : "These figures are this replica's. It knows of no other.";

const reason = (item) => badge(item.shadow ? `${words(item.result)}, shadow` : words(item.result), item.shadow ? "warn" : "bad");

// A tier's limit is changed on the tier, and any other in the rules.
function ruleLink({ domain, rule, tier, result }) {
  if (!rule || rule === "override") return rule || "whole request";
  const page = rule === "live_deny" ? "ranges" : tier && result === "over_limit" ? "tiers" : "rules";
  return h("a", { href: link(page, { domain, search: page === "rules" && rule }) }, rule);
}

function mostRefused(items, columns, none) {
  const manyDomains = new Set(items.map((item) => item.domain)).size > 1;
  return items.length === 0 ? none : table([
    ...columns,
    ...(manyDomains ? [["Domain", (item) => item.domain, "wide-only"]] : []),
    ["Refusals", (item) => count(item.count), "end"],
  ], items);
}

const tier = (item) => item.tier && badge(item.tier);

// An account on a tier may be refused by a limit that is not the tier's, such as one on its address.
function causeLink(item, causes) {
  const named = causes.filter(({ domain, rule, result }) => domain === item.domain && rule === item.rule && result === item.result);
  const cause = named.find(({ tier }) => tier === item.tier) ?? named.find(({ tier }) => !tier);
  return cause ? ruleLink(cause) : item.rule;
}

const accountList = (report) => mostRefused(report.accounts, [
  ["Account", (item) => h("a", { href: link("account", { domain: item.domain, id: item.account }) }, item.account)],
  ["Tier", tier, "wide-only"],
  ["By", (item) => (item.result === "over_limit" ? [causeLink(item, report.rules), " ", item.shadow && badge("shadow", "warn")] : reason(item))],
], empty("No account was refused", "Accounts that reach a limit appear here."));

const ruleList = (report) =>
  mostRefused(report.rules, [["Limit or rule", (item) => h(".row", ruleLink(item), tier(item))], ["Reason", reason]],
    empty("Nothing was refused", "Limits and rules that say no appear here."));

export function overview({ parameters, signal, status }) {
  let [seconds] = spans.find(([span]) => span === Number(parameters.seconds)) ?? spans[0];
  const [lead, alerts, state] = [h("span", scope(status)), h(".stack", notices(status)), h(".tiles", tiles(status))];
  const [totals, accounts, rules, caveat, picker] = [h("dl.totals"), h(""), h(""), h("p.muted.small"), h(".segments")];
  const chart = timeChart({ label: "Requests a second", unit: "/s", legend: false });

  async function update() {
    const asked = seconds;
    try {
      const [status, report] = await Promise.all([api("status").get(), api("activity").get({ seconds })]);
      if (asked !== seconds) return;
      refresh(lead, scope(status));
      refresh(alerts, notices(status));
      refresh(state, tiles(status));
      refresh(totals, series.map(({ key, name, tone }) => h("", h("dt", h(`span.dot.${tone}`), name), h(`dd.${tone}`, count(report.requests[key])))));
      const to = new Date(report.rates.at(-1)?.at ?? report.since);
      chart.update({ series, from: to - seconds * 1000, to, points: report.rates.map((rate) => ({ at: rate.at, values: series.map(({ key }) => rate[key]) })) });
      refresh(accounts, accountList(report));
      refresh(rules, ruleList(report));
      refresh(caveat, report.inexact && "So many accounts or rules had refusals that the counts in these two lists may be too low.");
    } catch (problem) {
      refresh(alerts, notice("bad", "These figures have stopped", problem.message));
    }
  }

  function choose(span) {
    seconds = span;
    for (const [i, option] of [...picker.children].entries()) option.ariaPressed = String(spans[i][0] === span);
  }

  picker.append(...spans.map(([span, name]) => button(name, () => {
    choose(span);
    history.replaceState(null, "", link("overview", { ...parameters, seconds }));
    update();
  })));
  choose(seconds);
  // The chart is drawn to its width, which it has only once it is on the page.
  setTimeout(() => poll(signal, 1000, update));

  return [
    pageHead("Overview", lead, picker), alerts, state,
    card("Requests", h("span.muted.small", "Totals for the span, and requests a second"), h(".body", totals, chart.element)),
    h(".columns", card("Most refused accounts", null, accounts), card("Rules that refuse most", null, rules)),
    caveat,
  ];
}
