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
import { badge, button, empty, failure, field, pageHead, select } from "./widgets.js";

// A page with a section is listed under that one, and not by itself.
const pages = new Map(Object.entries({
  overview: { title: "Overview", draw: overview, anyDomain: true },
  accounts: { title: "Accounts", draw: accounts },
  account: { title: "Account", draw: account, section: "accounts" },
  tiers: { title: "Tiers", draw: tiers },
  ranges: { title: "Allow & deny", draw: ranges },
  rules: { title: "Rules", draw: rules },
  audit: { title: "Audit trail", draw: audit, anyDomain: true },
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
    // The overview must open even when the store is down and the domains cannot be listed.
    const [status, domains] = await Promise.all([api("status").get(), page.anyDomain ? { items: [] } : api("domains").get()]);
    place.domains = domains.items.map((domain) => domain.name);
    place.domain ??= (domains.items.find((domain) => domain.takes_keys) ?? domains.items[0])?.name;
    place.readOnly = !status.may_write;
    const domain = domains.items.find(({ name }) => name === place.domain);
    content = domain || page.anyDomain
      ? await page.draw({ parameters, signal, status, domain, resource: api("domains", place.domain), mayWrite: status.may_write, reload: show })
      : [pageHead(page.title), h(".card", noDomain(place))];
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
