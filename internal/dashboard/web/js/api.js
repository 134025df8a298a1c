// The admin API. The token is kept for this tab alone, until it closes.

const tokenKey = "tollgate-token";
const timeout = 15_000;

export const session = {
  token: () => sessionStorage.getItem(tokenKey),
  begin: (token) => sessionStorage.setItem(tokenKey, token),
  end(reason) {
    sessionStorage.removeItem(tokenKey);
    dispatchEvent(new CustomEvent("signedout", { detail: reason }));
  },
};

/** A failed call. field names the input at fault, if the server did. */
export class Problem extends Error {
  constructor({ detail, status, field }) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1).replace(/[^.?]$/, "$&."));
    Object.assign(this, { status, field });
  }
}

export async function call(method, url, { body, token = session.token() } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  let response;
  try {
    response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(timeout) });
  } catch {
    throw new Problem({ detail: "Tollgate does not answer. Check that it is running" });
  }
  if (response.status === 401 && token === session.token()) session.end("The token is no longer accepted. Sign in again.");
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  throw new Problem(answer?.detail ? answer : { detail: `the answer, with status ${response.status}, is not Tollgate's`, status: response.status });
}

/** Drops the parameters that have no value. */
export function query(parameters) {
  const text = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

function segment(name) {
  if (name === "." || name === "..") throw new Problem({ detail: `a browser cannot send the name "${name}"; use tollgate accounts` });
  return encodeURIComponent(name);
}

/** A resource of the API, by the parts of its path. */
export function api(...parts) {
  const url = () => `api/v1/${parts.map(segment).join("/")}`;
  return {
    at: (...more) => api(...parts, ...more),
    get: async (parameters = {}) => call("GET", url() + query(parameters)),
    /** Like get, but undefined if there is none. */
    find: async () => call("GET", url()).catch((problem) => {
      if (problem.status !== 404) throw problem;
    }),
    put: async (body) => call("PUT", url(), { body }),
    post: async (body) => call("POST", url(), { body }),
    delete: async () => call("DELETE", url()),
  };
}

/** The address of one of the dashboard's pages. */
export const link = (page, parameters = {}) => `#/${page}${query(parameters)}`;
