// The page that asks for a token.
import { call, session } from "../api.js";
import { h } from "../dom.js";
import { onSubmit } from "../form.js";
import { isUnauthorized, Problem } from "../problem.js";
import { brand, field, notice } from "../widgets.js";

const wrongToken = () => new Problem({ detail: "that is not this Tollgate's token", field: "token" });

async function checkToken(token) {
  const fitsInAHeader = /^[!-~]+$/.test(token);
  if (!fitsInAHeader) throw wrongToken();
  try {
    await call("GET", "api/v1/status", { token });
  } catch (problem) {
    throw isUnauthorized(problem) ? wrongToken() : problem;
  }
}

/** reason says why the user was signed out, if not by choice. enter runs once the token is accepted. */
export function signIn(reason, enter) {
  const errors = h(".stack", reason && notice("warn", reason));
  const input = h("input", { type: "password", name: "token", required: true, autocomplete: "current-password" });
  const whereToFind = [
    "Give your staff token, or the value of ",
    h("code", "TOLLGATE_ADMIN_TOKEN"),
    ". If that is not set, Tollgate made a token and said where it is when it started.",
  ];
  const form = h(
    "form.card.stack",
    brand(),
    h("h1", "Sign in"),
    field("Token", input),
    errors,
    h("button.primary", { type: "submit" }, "Sign in"),
    h("p.muted.small", whereToFind),
    !isSecureContext && notice("warn", "This connection is not encrypted", "The token can be read on its way."),
  );
  onSubmit(form, errors, async (values) => {
    const token = values.token.trim();
    await checkToken(token);
    session.begin(token);
    await enter();
  });
  return h(".sign-in", form);
}
