// The card that charts what an account, or one of its keys, used each day.
import { dayChart } from "../chart/index.js";
import { dayLength } from "../chart/ticks.js";
import { h } from "../dom.js";
import { downloadButton } from "../download.js";
import { count } from "../format.js";
import { live } from "../live.js";
import { ignoreMissing } from "../problem.js";
import { card, field, needsDatabase, select } from "../widgets.js";

const title = "Usage by day";

const spans = [7, 30, 90].map((days) => [String(days), `Last ${days} days`]);

const figures = [
  ["cost", "Cost"],
  ["requests", "Admitted requests"],
  ["refused", "Refused requests"],
];

/** How many of an account's keys are read for their names. The others go by their ids. */
const mostKeysNamed = 200;

const sum = (rows, figure) => rows.reduce((total, row) => total + row[figure], 0);

/** The first and the last moment of so many days in UTC, up to the end of today. */
function lastDays(days) {
  const to = (Math.floor(Date.now() / dayLength) + 1) * dayLength;
  return { from: new Date(to - days * dayLength).toISOString(), to: new Date(to).toISOString() };
}

/** A series for each name that nameOf gives the rows, the largest first. */
function seriesOf(rows, figure, nameOf) {
  const groups = [...Map.groupBy(rows, nameOf)].map(([name, own]) => ({ name, own, total: sum(own, figure) }));
  const largest = groups.filter(({ total }) => total > 0).toSorted((a, b) => b.total - a.total);
  const onlyAt = (index, value) => largest.map((_, i) => (i === index ? value : 0));
  const points = largest.flatMap(({ own }, i) => own.map((row) => ({ at: row.start, values: onlyAt(i, row[figure]) })));
  return { series: largest.map(({ name }) => ({ name })), points };
}

function keyLabel(id, keys) {
  const name = keys.find((key) => key.id === id)?.name;
  return name ? `${name} (${id})` : (id ?? "No key");
}

/** The choices of rows. A scope's costs are in a unit of its own, so the first choice is a single scope. */
function scopeChoices({ scopes }, keyID) {
  const defaultFirst = scopes.toSorted((a, b) => Number(b === "default") - Number(a === "default"));
  const single = defaultFirst.map((scope) => [scope, keyID ? scope : `${scope}, by key`]);
  return [...single, ["", "All, by scope"]];
}

/** With keyID it shows only that key. The account may have been deleted. */
export function dailyUsageCard({ domain, resource, signal, hasDatabase }, account, keyID) {
  if (!hasDatabase) return card(title, null, needsDatabase("No usage is recorded"));
  const ledger = resource.at("ledger");
  const chart = dayChart({ label: title, none: "Nothing was counted in these days" });
  const onchange = () => totals.restart();
  const span = select({ onchange }, spans, "30");
  const figure = select({ onchange }, figures);
  const scope = select({ onchange }, scopeChoices(domain, keyID));
  const byDayAndKey = () => ({ account, by: "day,key", ...lastDays(Number(span.value)) });

  async function load() {
    const asked = byDayAndKey();
    const listing = resource.at("accounts", account, "keys").get({ limit: mostKeysNamed }).catch(ignoreMissing);
    const [{ rows }, keys] = await Promise.all([ledger.get(asked), listing]);
    return { asked, rows, keys: keys?.items ?? [] };
  }

  function draw({ asked, rows, keys }) {
    const isChosen = (row) => (!keyID || row.key === keyID) && (!scope.value || row.scope === scope.value);
    const chosen = rows.filter(isChosen);
    const isByKey = scope.value && !keyID;
    const nameOf = (row) => (isByKey ? keyLabel(row.key, keys) : row.scope);
    chart.update({ ...seriesOf(chosen, figure.value, nameOf), from: asked.from, to: asked.to });
    const total = ([key, name]) => h("", h("dt", name), h("dd", count(sum(chosen, key))));
    return h("dl.totals", figures.map(total));
  }

  const totals = live({ signal, pause: 10_000, load, draw });
  const download = !keyID && downloadButton("Download days as CSV", `${account}-days.csv`, ledger, byDayAndKey);
  const choices = h(".fields.choices", field("Scope", scope), field("Show", figure), field("Days (UTC)", span));
  return card(title, download, h(".body.stack", choices, h("", totals.element, chart.element)));
}
