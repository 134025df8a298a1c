import { Problem } from "../api.js";
import { ask, confirmDanger, toast } from "../dialog.js";
import { h } from "../dom.js";
import { badge, button, empty, field, pagedList, pageHead, searchBox, select, table } from "../widgets.js";
import { expiry, expiryField, expiryNote } from "./keys.js";

const actions = [["deny", "Deny: refuse every request"], ["allow", "Allow: lift the limits outside tiers"]];

export function ranges({ resource, mayWrite }) {
  let search = "";

  const add = () => ask({
    title: "Add a range", action: "Add range",
    body: [
      field("Address or range", h("input", { name: "cidr", required: true, autocomplete: "off", placeholder: "198.51.100.0/24" }),
        "One that is listed already is replaced."),
      field("Action", select({ name: "action" }, actions)),
      expiryField(),
      field("Note", h("input", { name: "note", maxlength: 256, autocomplete: "off", placeholder: "Optional" })),
    ],
    async submit({ cidr, action, note, ...rest }) {
      if (!cidr.trim()) throw new Problem({ detail: "give an address or a range", field: "cidr" });
      const range = await resource.at("ranges", cidr.trim()).put({ action, note, expires_at: expiry(rest) });
      toast(`Added ${range.cidr}`);
      list.restart();
    },
  });
  const remove = (range) => confirmDanger(`Remove ${range.cidr}?`, "Its requests go by the rules again.", "Remove range", async () => {
    await resource.at("ranges", range.cidr).delete();
    toast(`Removed ${range.cidr}`);
    list.reload();
  });

  const list = pagedList({
    load: (paging) => resource.at("ranges").get({ search, ...paging }),
    draw: (items) => table([
      ["Range", (range) => h("code", range.cidr)],
      ["Action", (range) => badge(range.action, range.action === "deny" ? "bad" : "good")],
      ["Note", (range) => range.note, "long"],
      ["Expiry", expiryNote, "muted.long"],
      ["", (range) => mayWrite && button("Remove", () => remove(range), "slim.danger", `Remove ${range.cidr}`), "end"],
    ], items, "stacked"),
    none: () => search
      ? empty("No range matches", "Search for an address to find the ranges around it.")
      : empty("No ranges yet", "Deny a scanner, or exempt your own monitoring. Ranges in the rule file are under Rules."),
  });

  return [
    pageHead("Allow & deny", "Client addresses that are decided before any limit, on every replica.", mayWrite && button("Add range", add, "primary")),
    h(".row.filters", searchBox("Search by address or note", search, (text) => {
      search = text;
      list.restart();
    })),
    h("section.card", list.element),
  ];
}
