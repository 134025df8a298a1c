// The card with an account's credit: its balances and its grants.
import { ask, confirmDanger, toast } from "../dialog.js";
import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { live } from "../live.js";
import { Problem } from "../problem.js";
import { badge, button, card, empty, field, needsDatabase, select, table, wholeNumber } from "../widgets.js";

/** How many grants show before the older ones are unfolded. */
const mostRecent = 5;

const longestID = 256;

/** A grant is undone under an id that follows from its own, so it cannot be undone twice. */
const undoID = (grant) => `undo-${grant.id}`.slice(0, longestID);

function newGrantID() {
  // A page that is not encrypted has no crypto.randomUUID.
  const [random] = crypto.getRandomValues(new BigUint64Array(1));
  return `dashboard-${random.toString(36)}`;
}

function askToGrant({ domain }, credits, account) {
  // Every try from this dialog has the same id, so a repeat after a lost answer grants once.
  const target = credits.at(newGrantID());

  async function submit({ scope, amount, note }) {
    try {
      const grant = await target.put({ scope, amount: Number(amount), note });
      toast(`Granted ${count(grant.amount)} to ${account}`);
    } catch (problem) {
      if (problem.field !== "id") throw problem;
      throw new Problem({ detail: "an earlier try was granted, with another amount or scope. Cancel to see it" });
    }
  }

  const amount = wholeNumber({ name: "amount", required: true, min: undefined });
  const note = h("input", { name: "note", maxlength: 256, autocomplete: "off", placeholder: "Optional" });
  const body = [
    h("p.muted", "Credit is spent once a quota that takes credit is used up. It does not expire."),
    field("Amount", amount, "In the unit of the scope's quota. A negative amount takes credit back."),
    field("Scope", select({ name: "scope" }, domain.scopes, "default")),
    field("Note", note),
  ];
  ask({ title: `Grant credit to ${account}`, action: "Grant credit", body, submit });
}

function askToUndo(credits, grant, balance) {
  const { account, scope, amount } = grant;
  const outcome = `A grant of ${count(-amount)} is added, which leaves ${count(balance - amount)} in the scope ${scope}.`;
  const effect = balance < amount ? `${outcome} What was spent is taken from its next grant.` : outcome;
  confirmDanger(`Undo the grant of ${count(amount)} to ${account}?`, effect, "Undo grant", async () => {
    await credits.at(undoID(grant)).put({ scope, amount: -amount, note: "Undone in the dashboard" });
    toast(`Took ${count(amount)} back from ${account}`);
  });
}

/** Why not all of a scope's balance can be spent, if that is so. */
function balanceCaveat({ balances, held, spendable, debt }, scope) {
  if (debt[scope] > 0) return `A debt of ${count(debt[scope])}, taken from the next grant`;
  if (held[scope] > 0) return `${count(held[scope])} held by open requests, ${count(spendable[scope])} can be spent`;
  return spendable[scope] < balances[scope] && "None can be spent: no quota of the account takes credit here";
}

function balanceList(credits) {
  function balance([scope, left]) {
    const caveat = balanceCaveat(credits, scope);
    return h(
      "",
      h("dt", `Balance in ${scope}`),
      h("dd", count(left)),
      h("dd.note", `${count(credits.granted[scope])} granted, ${count(credits.spent[scope])} spent`),
      caveat && h("dd.note.caveat", caveat),
    );
  }

  return h(".body", h("dl.totals", Object.entries(credits.balances).map(balance)));
}

function grantTables(page, credits, { grants, balances }) {
  const ids = new Set(grants.map((grant) => grant.id));

  function undoCell(grant) {
    if (ids.has(undoID(grant))) return badge("undone");
    const undo = () => askToUndo(credits, grant, balances[grant.scope]);
    return page.mayAdminister && grant.amount > 0 && button("Undo", undo, "slim.danger", `Undo grant ${grant.id}`);
  }

  const columns = [
    ["Amount", (grant) => h("strong", count(grant.amount)), "brief"],
    ["Scope", (grant) => badge(grant.scope)],
    ["Grant", (grant) => [grant.note && h("p", grant.note), h("code.muted", grant.id)], "long"],
    ["When", (grant) => moment(grant.created_at), "muted.small.brief"],
    ["", undoCell, "end"],
  ];
  const newest = grants.toReversed();
  const older = newest.slice(mostRecent);
  return [
    table(columns, newest.slice(0, mostRecent), "stacked"),
    older.length > 0 &&
      h("details.more-rows", h("summary", `${count(older.length)} older`), table(columns, older, "stacked")),
  ];
}

export function creditCard(page, account) {
  if (!page.hasDatabase) return card("Credit", null, needsDatabase("There is no credit"));
  const credits = page.resource.at("accounts", account, "credits");

  function draw(loaded) {
    const hasBalance = Object.keys(loaded.balances).length > 0;
    if (!hasBalance) return empty("No credit", "A grant lets the account go on past a quota.");
    return [balanceList(loaded), loaded.grants.length > 0 && grantTables(page, credits, loaded)];
  }

  const canGrant = page.mayAdminister && page.domain.scopes.length > 0;
  const grantButton = canGrant && button("Grant credit", () => askToGrant(page, credits, account), "slim");
  return card("Credit", grantButton, live({ signal: page.signal, load: credits.get, draw }).element);
}
