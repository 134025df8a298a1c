// Light or dark. The theme follows the system until the user switches it.
const themeKey = "tollgate-theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "system";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const current = localStorage.getItem(themeKey) ?? system;
  const next = current === "dark" ? "light" : "dark";
  if (next === system) localStorage.removeItem(themeKey);
  else localStorage.setItem(themeKey, next);
  applyTheme();
}
