import { call, Problem, session } from "../api.js";
import { onSubmit } from "../dialog.js";
import { h } from "../dom.js";
import { field, notice } from "../widgets.js";

export const brand = () => h(".brand", h("img", { src: "icon.svg", alt: "" }), "Tollgate");

const wrongToken = () => new Problem({ detail: "that is not this Tollgate's token", field: "token" });

export function signIn(reason, enter) {
  const errors = h(".stack", reason && notice("warn", reason));
  const form = h("form.card.stack",
    brand(),
    h("h1", "Sign in"),
    field("Admin token", h("input", { type: "password", name: "token", required: true, autocomplete: "current-password" })),
    errors,
    h("button.primary", { type: "submit" }, "Sign in"),
    h("p.muted.small", "It is the value of ", h("code", "TOLLGATE_ADMIN_TOKEN"),
      ". If that is not set, Tollgate made a token and said where it is when it started."),
    !isSecureContext && notice("warn", "This connection is not encrypted", "The token can be read on its way."));
  return h(".sign-in", onSubmit(form, errors, async (values) => {
    const token = values.token.trim();
    if (!/^[!-~]+$/.test(token)) throw wrongToken(); // fetch would refuse it as a header
    await call("GET", "api/v1/status", { token }).catch((problem) => {
      throw problem.status === 401 ? wrongToken() : problem;
    });
    session.begin(token);
    await enter();
  }));
}
