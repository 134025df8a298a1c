// The fields for a key's name, scopes and own limits, when it is issued and afterwards.
import { h } from "../dom.js";
import { rememberFocus } from "../focus.js";
import { limitEditor } from "../limit-editor.js";
import { Problem } from "../problem.js";
import { button, checkbox, field, select } from "../widgets.js";

/** What each kind of limit starts as. */
const newLimits = {
  "Add a window": { requests_per_unit: 1000, unit: "day" },
  "Add a bucket": { capacity: 60, refill_rate: 1 },
  "Add concurrency": { concurrent: 5 },
};

/** The domain's scopes, and any that it no longer has but the key does. */
const withScopes = (domain, more) => [...new Set([...domain.scopes, ...more])];

function scopesEditor(domain, key) {
  const boxes = withScopes(domain, key.scopes ?? []).map((scope) =>
    h("input", { type: "checkbox", value: scope, checked: key.scopes?.includes(scope) ?? false }),
  );
  const labels = boxes.map((box) => checkbox(box.value, box));
  const some = h(".row.indented", { hidden: !key.scopes }, labels);
  const all = h("input", { type: "checkbox", checked: !key.scopes, onchange: showScopes });

  function showScopes() {
    some.hidden = all.checked;
  }

  function read() {
    if (all.checked) return null;
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    if (chosen.length === 0) throw new Problem({ detail: "tick at least one, or all scopes", field: "scopes" });
    return chosen;
  }

  return { element: h(".stack.tight", checkbox("May use all scopes", all), some), read };
}

function limitRow(domain, { name, scope, ...figures }, index, remove) {
  const editor = limitEditor(figures, index);
  const nameInput = h("input", { value: name, placeholder: "Optional", autocomplete: "off" });
  const scopeSelect = select({}, withScopes(domain, scope ? [scope] : []), scope ?? "default");
  const removeButton = button("×", remove, "", "Remove this limit");
  const naming = h(".entry", field("Limit name", nameInput), field("In scope", scopeSelect), removeButton);

  function read() {
    const keepsNoScope = !scope && scopeSelect.value === "default";
    return {
      ...editor.read(),
      name: nameInput.value.trim() || undefined,
      scope: keepsNoScope ? undefined : scopeSelect.value,
    };
  }

  return { element: h(".stack.tight.part", naming, editor.element), read };
}

function limitsEditor(domain, key) {
  const rows = new Set();
  const list = h(".stack");
  let added = 0;

  function add(limit) {
    added += 1;
    const row = limitRow(domain, limit, added, () => remove(row));
    rows.add(row);
    list.append(row.element);
    return row.element;
  }

  function remove(row) {
    const returnFocus = rememberFocus();
    rows.delete(row);
    row.element.remove();
    returnFocus();
  }

  const addButton = ([text, limit]) => button(text, () => add(limit).querySelector("input").focus(), "slim");
  for (const limit of key.limits ?? []) add(limit);
  const lead = h(
    "p",
    h("strong", "Own limits"),
    h("span.muted", " apply beside the account's, which all its keys share."),
  );
  return {
    element: h(".stack.tight", lead, list, h(".row", Object.entries(newLimits).map(addButton))),
    read: () => (rows.size > 0 ? [...rows].map(({ read }) => read()) : null),
  };
}

/** expiry is the field that goes under the name. read returns the settings as the API takes them. */
export function keySettingsEditor(domain, key, expiry) {
  const name = h("input", {
    name: "name",
    value: key.name,
    maxlength: 256,
    autocomplete: "off",
    placeholder: "Optional",
  });
  const scopes = scopesEditor(domain, key);
  const limits = limitsEditor(domain, key);
  return {
    fields: [field("Name", name), expiry, domain.scopes.length > 0 && [scopes.element, limits.element]],
    read: () => ({ name: name.value, scopes: scopes.read(), limits: limits.read() }),
  };
}
