// The fields with which a dialog edits a limit.
import { h } from "./dom.js";
import { unitSeconds } from "./format.js";
import { limitName, rateKey, roundRate } from "./limits.js";
import { Problem } from "./problem.js";
import { field, select } from "./widgets.js";

const units = Object.keys(unitSeconds);
const largestBucket = 2 ** 32 - 1;
const largestWindow = 1e15;
const mostConcurrent = 1e9;

function wholeNumber(name, value, max) {
  return h("input", { type: "number", name, value, required: true, min: 0, max, step: 1 });
}

function unlimitedEditor() {
  return { fields: h("span.muted", "Unlimited. Only the rule file or the API can change that."), edits: () => ({}) };
}

function concurrentEditor(limit, index) {
  const concurrent = wholeNumber(`concurrent-${index}`, limit.concurrent, mostConcurrent);
  const lease = h("input", { name: `lease-${index}`, value: limit.lease, placeholder: "5m", autocomplete: "off" });
  const leaseHint = "The longest that a request counts as open, such as 30s or 10m.";
  return {
    fields: [field("Open at once", concurrent), field("Lease", lease, leaseHint)],
    edits: () => ({ concurrent: concurrent.valueAsNumber, lease: lease.value.trim() || undefined }),
  };
}

function bucketEditor(limit, index) {
  const shown = roundRate(limit[rateKey(limit)]);
  const capacity = wholeNumber(`capacity-${index}`, limit.capacity, largestBucket);
  const amount = h("input", {
    type: "number",
    name: `rate-${index}`,
    value: shown.amount,
    required: true,
    step: "any",
  });
  const unit = select({ name: `unit-${index}` }, units, shown.unit);

  function perSecond() {
    if (amount.valueAsNumber <= 0) throw new Problem({ detail: "it must be more than 0", field: amount.name });
    // What is shown is rounded, so a rate that was left alone is sent as it came.
    const isUntouched = amount.valueAsNumber === shown.amount && unit.value === shown.unit;
    return isUntouched ? limit[rateKey(limit)] : amount.valueAsNumber / unitSeconds[unit.value];
  }

  return {
    fields: [field("Capacity", capacity), field(limit.leak_rate ? "Leaks" : "Refills", amount), field("Per", unit)],
    edits: () => ({ capacity: capacity.valueAsNumber, [rateKey(limit)]: perSecond() }),
  };
}

function windowEditor(limit, index) {
  const requests = wholeNumber(`requests-${index}`, limit.requests_per_unit, largestWindow);
  const unit = select({ name: `unit-${index}` }, units, limit.unit);
  const unitLabel = `Per ${limit.unit_multiplier ?? ""}`;
  return {
    fields: [field("Requests", requests), field(unitLabel, unit, "Another unit starts usage afresh.")],
    edits: () => ({ requests_per_unit: requests.valueAsNumber, unit: unit.value }),
  };
}

function editorFor(limit) {
  if (limit.unlimited) return unlimitedEditor;
  if ("concurrent" in limit) return concurrentEditor;
  return "capacity" in limit ? bucketEditor : windowEditor;
}

/** index tells the form's limits apart. read returns the limit as edited, with all else as it was. */
export function limitEditor(limit, index) {
  const { fields, edits } = editorFor(limit)(limit, index);
  const name = limitName(limit);
  return {
    element: h("fieldset", name && h("legend", name), h(".fields", fields)),
    read: () => ({ ...limit, ...edits() }),
  };
}
