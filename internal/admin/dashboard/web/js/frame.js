// What surrounds every page: the menu, the choice of domain, and signing out.
import { link, session } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { routes } from "./routes.js";
import { switchTheme } from "./theme.js";
import { badge, brand, button, domainLabel, field, select } from "./widgets.js";

const focusHeading = () => document.querySelector("h1")?.focus({ preventScroll: true });

const findDomainChooser = () => document.querySelector(".side select");

/**
 * Puts a new page in the place of the old, and starts the focus at its heading. But if the choice of
 * domain had the focus it keeps it, since an arrow key there opens each domain that it passes.
 */
export function replacePage(root, page) {
  const isChoosingDomain = document.activeElement === findDomainChooser();
  fill(root, page);
  focusHeading();
  if (isChoosingDomain) findDomainChooser()?.focus({ preventScroll: true });
}

function menu(section, domain, identity) {
  function item([name, route]) {
    const attributes = { href: link(name, { domain }), "aria-current": name === section && "page" };
    return h("a", attributes, icon(name), route.title);
  }
  const isListed = ([, route]) => !route.section && (!route.adminOnly || identity?.role === "admin");
  const listed = Object.entries(routes).filter(isListed);
  return h("nav", listed.map(item));
}

function domainChooser(section, domain, domains) {
  const onchange = ({ target }) => location.assign(link(section, { domain: target.value }));
  return field("Domain", select({ name: "domain", onchange }, domains, domain));
}

const iconButton = (name, text, onclick) => button([icon(name), h("span", text)], onclick, "", text);

const roleBadges = { read: "Read-only", support: "Support" };

function footer(identity) {
  const restriction = roleBadges[identity?.role];
  return h(
    ".side-foot",
    restriction && badge(restriction, "warn"),
    iconButton("theme", "Switch theme", switchTheme),
    iconButton("leave", "Sign out", () => session.end()),
  );
}

/** The identity and the domains are missing if they could not be loaded. */
export function frame({ section, domain, domains = [], identity }, content) {
  const inOneDomain = !routes[section].anyDomain;
  const chooser = inOneDomain && domains.length > 1 && domainChooser(section, domain, domains);
  return h(
    ".shell",
    button("Skip to the page", focusHeading, "skip"),
    h("aside.side", h("", brand(), menu(section, domain, identity), chooser, footer(identity))),
    h("main.stack", inOneDomain && domain && domainLabel(domain), content),
  );
}
