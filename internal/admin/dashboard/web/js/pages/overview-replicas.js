// The overview's list of replicas.
import { h } from "../dom.js";
import { capitalize, distance, plural } from "../format.js";
import { badge, card, table } from "../widgets.js";
import { databaseNames } from "./overview-health.js";

const presenceTones = { running: "good", silent: "bad", unknown: "warn", stopped: "" };

/** How many replicas that have ended are shown. An upgrade leaves many, so the others are folded away. */
const mostEndedShown = 5;

const hasEnded = ({ presence }) => presence === "stopped" || presence === "silent";

function name({ replica, address, answering }) {
  const note = answering ? `${address}, answering` : address;
  return [h("strong", replica || "Unnamed"), h(".muted.small", note)];
}

function presence(replica) {
  const isRunning = replica.presence === "running";
  const note = isRunning ? `Started ${distance(replica.started_at)}` : `Last seen ${distance(replica.seen_at)}`;
  return [badge(capitalize(replica.presence), presenceTones[replica.presence]), h(".muted.small", note)];
}

/** What a replica last said of its health is shown only while it still speaks. */
function health(replica) {
  if (replica.presence !== "running") return null;
  const { store, database, rules } = replica;
  const reach = (server, { healthy }) => badge(`${server} ${healthy ? "up" : "down"}`, healthy ? "good" : "bad");
  const badges = h(
    ".row",
    store.kind === "redis" ? reach("Redis", store) : badge("In memory"),
    database.kind !== "none" && reach(databaseNames[database.kind], database),
    rules.error && badge("New rules refused", "bad"),
    !replica.accounts_current && badge("Accounts not current", "warn"),
    replica.shadow_mode && badge("Shadow mode", "warn"),
  );
  const errors = [store.error, database.error, rules.error].filter(Boolean);
  return [badges, errors.length > 0 && h("details", h("summary", "Why"), h("pre", errors.join("\n\n")))];
}

/** Returns the column of a version. It marks those that are not the running replicas' most common one. */
function versionColumn(heading, versionOf, { replicas }) {
  const running = replicas.filter((replica) => replica.presence === "running");
  const [commonest] = [...Map.groupBy(running, versionOf)].sort(([, a], [, b]) => b.length - a.length)[0];
  function cell(replica) {
    const differs = replica.presence === "running" && versionOf(replica) !== commonest;
    const label = h("span.narrow-only.muted.small", heading);
    return h(".row", label, h("code", versionOf(replica) || "none"), differs && badge("differs", "warn"));
  }
  return [heading, cell, "long"];
}

export function replicasCard(view) {
  const columns = [
    ["Replica", name, "grows"],
    ["State", presence, "brief"],
    ["Health", health, "long"],
    versionColumn("Tollgate", (replica) => replica.version, view),
    versionColumn("Rules", (replica) => replica.rules.version, view),
  ];
  const folded = view.replicas.filter(hasEnded).slice(mostEndedShown);
  const shown = view.replicas.filter((replica) => !folded.includes(replica));
  const summary = h("summary", `${plural(folded.length, "more replica")} that ended`);
  return card(
    "Replicas",
    h("span.muted.small", "Those that ran in the last hour"),
    table(columns, shown, "stacked.replicas"),
    folded.length > 0 && h("details.more-rows", summary, table(columns, folded, "stacked.replicas")),
  );
}
