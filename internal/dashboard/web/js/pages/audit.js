import { api, link } from "../api.js";
import { h } from "../dom.js";
import { count, limitText, localTime, moment, words } from "../format.js";
import { empty, pagedList, pageHead, searchBox, table } from "../widgets.js";

const titles = {
  "account.create": "Account created", "account.update": "Account changed", "account.delete": "Account deleted",
  "key.create": "Key issued", "key.update": "Key changed", "key.revoke": "Key revoked",
  "tier.override": "Tier edited", "tier.revert": "Tier reverted",
  "range.put": "Range set", "range.delete": "Range removed",
  "usage.set": "Usage set", import: "Import", restore: "Restore", upgrade: "Taken over from an earlier version",
};

// The event's own columns say these, or they change with everything.
const unremarkable = new Set(["id", "account", "cidr", "source", "status", "created_at", "updated_at", "revoked_at"]);

function text(name, value) {
  if (name === "limits") return value.map(limitText).join("; ");
  if (Array.isArray(value)) return value.join(", ");
  if (name === "expires_at" || name === "tier_until") return localTime(value);
  return value === true ? "yes" : String(value);
}

/** A record of the API as text for each field that is worth a mention. */
function facts(action, record) {
  if (!record) return {};
  if (Array.isArray(record)) return { limits: record.map(limitText).join("; ") };
  if (action === "usage.set") return Object.fromEntries(record.limits.map((level) => [`${level.name} used`, count(level.used)]));
  const worthy = ([name, value]) => value && !unremarkable.has(name) && !(name === "billing_day" && value === 1);
  return Object.fromEntries(Object.entries(record).filter(worthy).map(([name, value]) => [words(name), text(name, value)]));
}

function changes({ action, before, after }) {
  const [old, now] = [facts(action, before), facts(action, after)];
  const names = [...new Set([...Object.keys(old), ...Object.keys(now)])].filter((name) => old[name] !== now[name]);
  return h(".changes",
    action.startsWith("key.") && h("code", after.id),
    names.map((name) => h("", name !== "limits" && h("span.muted", `${name}: `), old[name] && h("del", old[name]), old[name] && now[name] && " → ", now[name])));
}

function subject({ action, domain, subject }) {
  const page = { account: "account", key: "account", tier: "tiers", range: "ranges" }[action.split(".")[0]];
  return page ? h("a", { href: link(page, { domain, id: page === "account" && subject }) }, subject) : subject;
}

/** The changes that match a filter, newest first. A replica with no database has none to list. */
export function eventList({ database }, filter, size) {
  if (database.kind === "none") {
    return { element: empty("There is no audit trail", "It is kept in the database, and this replica has none."), restart() {} };
  }
  return pagedList({
    size,
    load: (paging) => api("audit").get({ ...filter, ...paging }),
    draw: (items) => table([
      ["Change", (event) => h("strong", titles[event.action] ?? event.action), "brief"],
      ...(filter.subject ? [] : [["Subject", subject, "long"], ["Domain", (event) => event.domain, "muted.wide-only.brief"]]),
      ["Details", changes, "long"],
      ["When", (event) => moment(event.at), "end.muted.small"],
    ], items, "stacked"),
    none: () => filter.search
      ? empty("No change matches", "Search for an account, a tier, a range, or an action such as key.revoke.")
      : empty("No changes yet", "What is changed here, by the API or by the commands is recorded."),
  });
}

export function audit({ status }) {
  const filter = {};
  const list = eventList(status, filter, 25);
  return [
    pageHead("Audit trail", "Changes to accounts, keys, tiers, ranges and usage, through any replica."),
    status.database.kind !== "none" && h(".row.filters", searchBox("Search by subject or action", "", (search) => {
      filter.search = search;
      list.restart();
    })),
    h("section.card", list.element),
  ];
}
