// The dialog that gives an account limits in place of its tier's.
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { limitEditor } from "../limit-editor.js";
import { limitText } from "../limits.js";
import { Problem } from "../problem.js";
import { checkbox } from "../widgets.js";
import { saveAccount, takeOverNote } from "./account-actions.js";

/** The keys that an own limit takes from the tier's, unless it has them. */
const inheritedKeys = new Set(["replaces", "overdraft", "credit", "max_overage", "notify_at"]);

const scopeOf = (limit) => (limit.scope ?? "default").toLowerCase();
const areUnnamedInOneScope = (a, b) => !a.name && !b.name && scopeOf(a) === scopeOf(b);

/** Pairs each of a tier's limits with the own limit that replaces it, if any: by name, or else in order. */
function pairUp(account, tier) {
  const unpaired = new Set(account.limits);
  return (tier?.limits ?? []).map((inTier) => {
    const own = [...unpaired].find((limit) =>
      limit.name ? limit.name === inTier.name : areUnnamedInOneScope(limit, inTier),
    );
    unpaired.delete(own);
    return { inTier, own };
  });
}

/** The scope and the most overage of each limit that an account has on a tier, which may be undefined. */
export function limitsInForce(account, tier) {
  const merge = ({ inTier, own }) => ({ scope: inTier.scope, max_overage: own?.max_overage ?? inTier.max_overage });
  return pairUp(account, tier).map(merge);
}

const withoutInherited = (limit) =>
  Object.fromEntries(Object.entries(limit).filter(([key]) => !inheritedKeys.has(key)));

function replacement({ inTier, own }, index) {
  const editor = limitEditor(own ?? withoutInherited(inTier), index, { mayBeQuota: true, inherited: inTier });
  const chosen = h("input", { type: "checkbox", name: `own-${index}`, checked: Boolean(own), onchange: showEditor });

  function showEditor() {
    // A field that is disabled cannot hold up the form with its value.
    editor.element.disabled = !chosen.checked;
    editor.element.hidden = !chosen.checked;
  }

  showEditor();
  const element = h(".stack.tight.part", checkbox(`Replace ${limitText(inTier)}`, chosen), editor.element);
  return { element, inTier, chosen, read: editor.read };
}

/** Limits with no name pair up in order, so one of them cannot be replaced without those before it. */
function checkOrder(rows) {
  for (const [index, row] of rows.entries()) {
    const isSkipped = (earlier) => !earlier.chosen.checked && areUnnamedInOneScope(earlier.inTier, row.inTier);
    if (row.chosen.checked && rows.slice(0, index).some(isSkipped)) {
      throw new Problem({ detail: "limits with no name are replaced in order, so tick those above it too" });
    }
  }
}

export function editOwnLimits(page, account, tier) {
  const pairs = pairUp(account, tier);
  const rows = pairs.map(replacement);
  const unmatched = (account.limits ?? []).filter((limit) => !pairs.some(({ own }) => own === limit));

  function submit() {
    checkOrder(rows);
    const limits = rows.filter(({ chosen }) => chosen.checked).map(({ read }) => read());
    return saveAccount(page, account, { limits: limits.length > 0 ? limits : null }, "Saved its own limits");
  }

  const notes = [
    `They apply at once, and end when it leaves the tier ${tier.name}.`,
    unmatched.length > 0 && `Saving drops what the tier has no match for: ${unmatched.map(limitText).join("; ")}.`,
    takeOverNote(account),
  ];
  const body = [rows.map(({ element }) => element), h("p.muted.small", notes.filter(Boolean).join(" "))];
  ask({ title: `Own limits of ${account.id}`, action: "Save", body, submit });
}
