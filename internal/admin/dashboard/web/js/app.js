// Shows the page that the address asks for.
import { api, link, session } from "./api.js";
import { closeDialogs } from "./dialog.js";
import { fill, h } from "./dom.js";
import { focusSignIn } from "./focus.js";
import { frame, replacePage } from "./frame.js";
import { pageLoaded } from "./live.js";
import { signIn } from "./pages/sign-in.js";
import { enterPlace, returnToPlace } from "./place.js";
import { readAddress, routes } from "./routes.js";
import { applyTheme } from "./theme.js";
import { empty, failure, notice, pageHead } from "./widgets.js";

const root = document.getElementById("app");
let visit = new AbortController();

/** Stops what the open page is doing, and returns the signal that will stop the next. */
function leavePage() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
  return visit.signal;
}

/** Loads the replica's status, who the user is, and the domains if the page is one domain's. */
async function loadReplica(route) {
  // The overview must open even when the accounts are not loaded and the domains cannot be listed.
  const listing = route.anyDomain ? { items: [] } : api("domains").get();
  const [status, identity, { items }] = await Promise.all([api("status").get(), api("whoami").get(), listing]);
  return { status, identity, domains: items };
}

function chooseDomain(domains, name) {
  if (name) return domains.find((domain) => domain.name === name);
  return domains.find((domain) => domain.takes_keys) ?? domains[0];
}

function noDomain({ section, domains }) {
  if (domains.length === 0) return empty("No rules yet", "This replica has not loaded any domain.");
  const way = h("a", { href: link(section) }, "Show another domain");
  return empty("No such domain", "The rules in force do not have it.", way);
}

function noDatabase() {
  const limits = "Accounts, keys and tiers are those of the rule files, and only usage can be changed here. ";
  const advice = ["To change the rest, start Tollgate with ", h("code", "--database-url"), "."];
  return notice("warn", "This replica has no database", h("p", limits, advice));
}

async function drawPage(route, { parameters, signal, status, identity, domain }) {
  const hasDatabase = status.database.kind !== "none";
  // The page's context. signal aborts when the page is left, and resource is the domain in the API.
  const content = await route.draw({
    parameters,
    signal,
    status,
    identity,
    hasDatabase,
    domain,
    resource: api("domains", domain?.name),
    // Usage is in the store, and all else that can be changed is in the database.
    mayWrite: status.may_write && hasDatabase,
    mayResetUsage: status.may_write,
    // Tiers, own limits, accounts' quotas, credit and staff tokens are beyond the role support.
    mayResetQuotas: identity.role === "admin",
    mayAdminister: identity.role === "admin" && hasDatabase,
  });
  return [content, route.needsDatabase && !hasDatabase && noDatabase()];
}

async function show() {
  if (!session.token()) return showSignIn();
  const signal = leavePage();
  const { name, parameters } = readAddress();
  const route = routes[name];
  const place = enterPlace(name);
  const framing = { section: route.section ?? name, domain: parameters.domain };
  const inPlaceOfPage = (message) => [pageHead(route.title), h(".card", message)];

  let content;
  try {
    const { status, identity, domains } = await loadReplica(route);
    if (signal.aborted) return;
    const domain = chooseDomain(domains, parameters.domain);
    place.domain = domain?.name;
    framing.domain ??= domain?.name;
    framing.domains = domains.map((each) => each.name);
    framing.identity = identity;
    const canDraw = domain || route.anyDomain;
    content = canDraw
      ? await drawPage(route, { parameters, signal, status, identity, domain })
      : inPlaceOfPage(noDomain(framing));
  } catch (problem) {
    content = inPlaceOfPage(failure(problem, show));
  }
  if (signal.aborted) return;

  document.title = [route.title, place.domain, "Tollgate"].filter(Boolean).join(" · ");
  replacePage(root, frame(framing, content));
  scrollTo(0, 0);
  await pageLoaded();
  const userHasMoved = !document.activeElement.matches("h1");
  if (!signal.aborted && !userHasMoved) returnToPlace();
}

function showSignIn(reason) {
  leavePage();
  document.title = "Sign in · Tollgate";
  fill(root, signIn(reason, show));
  focusSignIn();
}

function focusSearchOnSlash(event) {
  const search = root.querySelector("input[type=search]");
  const isTyping = event.target.closest("input, select, textarea, dialog");
  if (event.key !== "/" || !search || isTyping) return;
  event.preventDefault();
  search.focus();
}

addEventListener("hashchange", show);
addEventListener("signedout", ({ detail }) => showSignIn(detail));
addEventListener("keydown", focusSearchOnSlash);
applyTheme();
show();
