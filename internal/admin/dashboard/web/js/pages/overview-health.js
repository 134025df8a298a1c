// The top of the overview: what is wrong, and the health of the running replicas at a glance.
import { h } from "../dom.js";
import { count, distance, plural } from "../format.js";
import { notice, technicalDetail } from "../widgets.js";

const withoutRedis = {
  local: "Each replica limits from its own memory, to its share of what was left.",
  allow: "Requests are allowed without any limit.",
  deny: "Requests that have a limit are refused.",
};

export const databaseNames = { sqlite: "SQLite", postgres: "PostgreSQL" };

const withPresence = (view, presence) => view.replicas.filter((replica) => replica.presence === presence);
const running = (view) => withPresence(view, "running");
const answering = (view) => view.replicas.find((replica) => replica.answering);

const redisIsDown = ({ store }) => !store.healthy;
const databaseIsDown = ({ database }) => database.kind !== "none" && !database.healthy;
const lacksAccounts = (replica) => !replica.accounts_current && !databaseIsDown(replica);

/** The replicas that fell silent within the span, so that its totals may lack some of their requests. */
const newlySilent = (view) =>
  withPresence(view, "silent").filter(({ seen_at }) => new Date(seen_at) > new Date(view.since));

/** Says whose figures the page has. */
export function coverage(view) {
  if (answering(view).store.kind === "memory") return "This replica's figures. Without Redis it knows of no other.";
  if (view.error) return "This replica's figures, and only what it had already read of the others.";
  return `The whole fleet, with ${plural(running(view).length, "replica")} running.`;
}

/** Returns a notice about the running replicas that have a trouble, if any do. describe gets the first of them. */
function troubleNotice(view, hasTrouble, tone, title, describe) {
  const troubled = running(view).filter(hasTrouble);
  if (troubled.length === 0) return null;
  const total = running(view).length;
  const share = total > 1 ? ` on ${count(troubled.length)} of ${plural(total, "replica")}` : "";
  return keyed(title, notice(tone, title + share, describe(troubled[0])));
}

/** A notice with a key stays the same element, so a screen reader announces it once. */
function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

const warning = (title, text, detail) => keyed(title, notice("warn", title, h("p", text), technicalDetail(detail)));

function troubleNotices(view) {
  const redisAdvice = ({ store }) => [h("p", withoutRedis[store.on_failure]), technicalDetail(store.error)];
  const databaseAdvice = ({ database }) => [
    h("p", "Keys that are already loaded go on working. Changes fail until it is back."),
    technicalDetail(database.error),
  ];
  const rulesAdvice = ({ rules }) => [
    h("p", rules.loaded_at ? `Version ${rules.version} stays in force.` : "No rules are in force yet."),
    h("pre", rules.error),
  ];
  const accountsAdvice = () => h("p", "No key is admitted there until they are.");
  const shadowAdvice = () => h("p", "Everything is counted, and nothing is refused.");
  return [
    troubleNotice(view, redisIsDown, "bad", "Redis does not answer", redisAdvice),
    troubleNotice(view, databaseIsDown, "bad", "The database does not answer", databaseAdvice),
    troubleNotice(view, ({ rules }) => rules.error, "bad", "The latest rules were refused", rulesAdvice),
    troubleNotice(view, lacksAccounts, "warn", "Accounts are not loaded yet", accountsAdvice),
    troubleNotice(view, (replica) => replica.shadow_mode, "warn", "Shadow mode is on", shadowAdvice),
  ];
}

function differenceNotices({ versions, rule_versions }) {
  const rules = `The same request may get different answers. The versions are ${rule_versions.join(", ")}.`;
  const upgrade = `That is expected during an upgrade. The versions are ${versions.join(", ")}.`;
  return [
    rule_versions.length > 1 && warning("The replicas have different rules", rules),
    versions.length > 1 && warning("The replicas run different versions of Tollgate", upgrade),
  ];
}

/** The notices of what the figures lack. */
function gapNotices(view) {
  const silent = newlySilent(view).length;
  const hidden =
    "Replicas share their figures through Redis. Until it can be read, the totals lack the others' recent requests, and their health is unknown.";
  const ended =
    "A silent replica was killed, or cannot reach Redis. The totals have its requests up to when it was last seen.";
  const unlisted = "The totals lack their requests. They run an older version of Tollgate, or cannot write to Redis.";
  const lost = "Redis has lost part of a replica's past, or has yet to get it.";
  return [
    view.error && warning("The other replicas cannot be seen", hidden, view.error),
    silent > 0 && warning(`${plural(silent, "replica")} fell silent`, ended),
    view.unlisted > 0 && warning(`No figures come from ${plural(view.unlisted, "more replica")}`, unlisted),
    view.incomplete && !view.error && warning("The totals are too low", lost),
  ];
}

export const notices = (view) => [troubleNotices(view), gapNotices(view), differenceNotices(view)];

function tile(name, tone, value, note) {
  const headline = h("strong", tone && h(`span.dot.${tone}`), value);
  return h(".card.tile", { "data-key": name }, h("span.muted.small", name), headline, h("span.muted.small", note));
}

/** The tile of something that each replica reaches or does not. */
function reachTile(name, server, replicas, isDown, note) {
  const down = replicas.filter(isDown).length;
  if (down === 0) return tile(name, "good", `${server} is up`, note);
  if (down === replicas.length) return tile(name, "bad", `${server} is down`, note);
  return tile(name, "bad", `${server} is partly down`, `For ${count(down)} of ${plural(replicas.length, "replica")}`);
}

function storeTile(view) {
  if (answering(view).store.kind === "memory")
    return tile("Store", "good", "In memory", "Usage is this replica's alone");
  return reachTile("Store", "Redis", running(view), redisIsDown, "Usage, and these figures");
}

function databaseTile(view) {
  const { kind } = answering(view).database;
  if (kind === "none") return tile("Database", null, "None", "Accounts come from the rule files");
  return reachTile("Database", databaseNames[kind], running(view), databaseIsDown, "Accounts, keys, audit trail");
}

function rulesTile(view) {
  const versions = view.rule_versions.length;
  if (versions > 1) return tile("Rules", "warn", plural(versions, "version"), "The replicas differ");
  const { version, loaded_at } = answering(view).rules;
  const isGood = loaded_at && !running(view).some(({ rules }) => rules.error);
  const note = loaded_at ? `Loaded ${distance(loaded_at)}` : "Not loaded yet";
  return tile("Rules", isGood ? "good" : "bad", h("code", version || "none"), note);
}

function replicasTile(view) {
  if (view.error) return tile("Replicas", "warn", "Unknown", "Only this one can be seen");
  const ended = ["silent", "stopped"]
    .filter((presence) => withPresence(view, presence).length > 0)
    .map((presence) => `${count(withPresence(view, presence).length)} ${presence}`);
  const note = ended.length > 0 ? `And ${ended.join(", ")}` : "None ended in the last hour";
  const isGood = newlySilent(view).length === 0 && view.unlisted === 0;
  return tile("Replicas", isGood ? "good" : "warn", `${count(running(view).length)} running`, note);
}

export const tiles = (view) => [storeTile(view), databaseTile(view), rulesTile(view), replicasTile(view)];

/** The tiles while Tollgate does not answer. */
export const unknownTiles = () =>
  ["Store", "Database", "Rules", "Replicas"].map((name) => tile(name, null, "Unknown", "No answer from Tollgate"));
