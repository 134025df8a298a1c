// The fields with which a dialog edits a limit.
import { h } from "./dom.js";
import { unitSeconds } from "./format.js";
import { limitName, rateKey, roundRate } from "./limits.js";
import { Problem } from "./problem.js";
import { quotaEditor } from "./quota-editor.js";
import { field, select, wholeNumber } from "./widgets.js";

const units = Object.keys(unitSeconds);
const largestBucket = 2 ** 32 - 1;
const largestWindow = 1e15;
const mostConcurrent = 1e9;

const sizeInput = (name, value, max) => wholeNumber({ name, value, max, required: true });

function unlimitedEditor() {
  return { fields: h("span.muted", "Unlimited. Only the rule file or the API can change that."), edits: () => ({}) };
}

function concurrentEditor(limit, index) {
  const concurrent = sizeInput(`concurrent-${index}`, limit.concurrent, mostConcurrent);
  const lease = h("input", { name: `lease-${index}`, value: limit.lease, placeholder: "5m", autocomplete: "off" });
  const leaseHint = "The longest that a request counts as open, such as 30s or 10m.";
  return {
    fields: [field("Open at once", concurrent), field("Lease", lease, leaseHint)],
    edits: () => ({ concurrent: concurrent.valueAsNumber, lease: lease.value.trim() || undefined }),
  };
}

function bucketEditor(limit, index) {
  const shown = roundRate(limit[rateKey(limit)]);
  const capacity = sizeInput(`capacity-${index}`, limit.capacity, largestBucket);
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

function windowEditor(limit, index, { mayBeQuota, inherited }) {
  const requests = sizeInput(`requests-${index}`, limit.requests_per_unit, largestWindow);
  const unit = select({ name: `unit-${index}` }, units, limit.unit);
  const unitLabel = `Per ${limit.unit_multiplier ?? ""}`;
  const quota = mayBeQuota ? quotaEditor(limit, index, inherited) : undefined;

  /** A quota is a fixed window of a day or more. Fields that hold something stay, so that they can be cleared. */
  function showQuotaFields() {
    const length = unitSeconds[unit.value] * (limit.unit_multiplier ?? 1);
    const isQuota = !limit.algorithm && length >= unitSeconds.day;
    if (quota) quota.element.hidden = !isQuota && !quota.isInUse;
  }

  unit.addEventListener("change", showQuotaFields);
  showQuotaFields();
  return {
    fields: [field("Requests", requests), field(unitLabel, unit, "Another unit starts usage afresh.")],
    below: quota?.element,
    edits: () => ({ requests_per_unit: requests.valueAsNumber, unit: unit.value, ...quota?.edits() }),
  };
}

function editorFor(limit) {
  if (limit.unlimited) return unlimitedEditor;
  if ("concurrent" in limit) return concurrentEditor;
  return "capacity" in limit ? bucketEditor : windowEditor;
}

/**
 * index tells the form's limits apart. read returns the limit as edited, with all else as it was.
 * The option mayBeQuota is for a limit of a tier or an account, and inherited is that of quotaEditor.
 */
export function limitEditor(limit, index, options = {}) {
  const { fields, below, edits } = editorFor(limit)(limit, index, options);
  const name = limitName(limit);
  return {
    element: h("fieldset", name && h("legend", name), h(".fields", fields), below),
    read: () => ({ ...limit, ...edits() }),
  };
}
