// Chooses the page from the address, and draws the frame around it.
import { api, link, session } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { fill, h, icon } from "./dom.js";
import { account } from "./pages/account.js";
import { accounts } from "./pages/accounts.js";
import { audit } from "./pages/audit.js";
import { overview } from "./pages/overview.js";
import { ranges } from "./pages/ranges.js";
import { rules } from "./pages/rules.js";
import { brand, signIn } from "./pages/sign-in.js";
import { tiers } from "./pages/tiers.js";
import { badge, button, empty, failure, field, notice, pageHead, select } from "./widgets.js";

// A page with a section is listed under that one, and not by itself.
// One that needs a database says so when the replica has none.
const pages = new Map(Object.entries({
  overview: { title: "Overview", draw: overview, anyDomain: true },
  accounts: { title: "Accounts", draw: accounts, needsDatabase: true },
  account: { title: "Account", draw: account, section: "accounts", needsDatabase: true },
  tiers: { title: "Tiers", draw: tiers, needsDatabase: true },
  ranges: { title: "Allow & deny", draw: ranges, needsDatabase: true },
  rules: { title: "Rules", draw: rules },
  audit: { title: "Audit trail", draw: audit, anyDomain: true, needsDatabase: true },
}));

const root = document.getElementById("app");
const themeKey = "tollgate-theme";
let visit = new AbortController();

function leave() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
  return visit.signal;
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem(themeKey) ?? system) === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(themeKey);
  else localStorage.setItem(themeKey, next);
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "system";
}

function frame({ section, domain, domains = [], readOnly = false }, content) {
  const choose = ({ target }) => location.assign(link(section, { domain: target.value }));
  const entry = ([name, page]) =>
    !page.section && h("a", { href: link(name, { domain }), "aria-current": name === section && "page" }, icon(name), page.title);
  fill(root, h(".shell",
    button("Skip to the page", () => root.querySelector("h1")?.focus(), "skip"),
    h("aside.side", h("",
      brand(),
      h("nav", [...pages].map(entry)),
      domains.length > 1 && !pages.get(section).anyDomain && field("Domain", select({ name: "domain", onchange: choose }, domains, domain)),
      h(".side-foot",
        readOnly && badge("Read-only", "warn"),
        button([icon("theme"), h("span", "Switch theme")], switchTheme, "", "Switch theme"),
        button([icon("leave"), h("span", "Sign out")], () => session.end(), "", "Sign out")))),
    h("main.stack", content)));
  root.querySelector("h1")?.focus();
}

const noDomain = ({ section, domains }) => domains.length > 0
  ? empty("No such domain", "The rules in force do not have it.", h("a", { href: link(section) }, "Show another domain"))
  : empty("No rules yet", "This replica has not loaded any domain.");

const noDatabase = () => notice("warn", "This replica has no database",
  h("p", "Accounts, keys and tiers are those of the rule files, and only usage can be changed here. To change the rest, start Tollgate with ",
    h("code", "--database-url"), "."));

async function show() {
  const signal = leave();
  if (!session.token()) return showSignIn();
  const [path, search] = location.hash.slice(2).split(/\?(.*)/);
  const name = pages.has(path) ? path : "overview";
  const page = pages.get(name);
  const parameters = Object.fromEntries(new URLSearchParams(search));
  const place = { section: page.section ?? name, domain: parameters.domain };
  document.title = `${page.title} · Tollgate`;

  let content;
  try {
    // The overview must open even when the accounts are not loaded and the domains cannot be listed.
    const [status, domains] = await Promise.all([api("status").get(), page.anyDomain ? { items: [] } : api("domains").get()]);
    place.domains = domains.items.map((domain) => domain.name);
    place.domain ??= (domains.items.find((domain) => domain.takes_keys) ?? domains.items[0])?.name;
    place.readOnly = !status.may_write;
    const domain = domains.items.find(({ name }) => name === place.domain);
    // Usage is in the store, and all else that can be changed is in the database.
    const hasDatabase = status.database.kind !== "none";
    const rights = { mayWrite: status.may_write && hasDatabase, mayResetUsage: status.may_write };
    content = domain || page.anyDomain
      ? await page.draw({ parameters, signal, status, domain, resource: api("domains", place.domain), ...rights, reload: show })
      : [pageHead(page.title), h(".card", noDomain(place))];
    if (page.needsDatabase && !hasDatabase) content.push(noDatabase());
  } catch (problem) {
    content = [pageHead(page.title), h(".card", failure(problem, show))];
  }
  if (!signal.aborted) frame(place, content);
}

function showSignIn(reason) {
  leave();
  document.title = "Sign in · Tollgate";
  fill(root, signIn(reason, show)).querySelector("input[type=password]").focus();
}

addEventListener("hashchange", show);
addEventListener("signedout", ({ detail }) => showSignIn(detail));
addEventListener("keydown", (event) => {
  const search = root.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, select, dialog")) {
    event.preventDefault();
    search.focus();
  }
});
applyTheme();
show();
