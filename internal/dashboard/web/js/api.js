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

/** Reports whether a call failed because what it was to change is no longer as it was read. */
export const isStale = (problem) => problem.status === 412;

const staleDetail = "this was changed or deleted elsewhere after the page was loaded, so your change was not made. Cancel to see it as it is now";
const unconfirmedDetail = "no whole answer came from Tollgate. The change may have been applied, so reload the page and look before you try again";

/**
 * Makes a call, and returns its answer or throws a Problem. With ifMatch, a change is made only if
 * that etag is still current. changes says whether the call may change something.
 */
export async function call(method, url, { body, ifMatch, changes = method !== "GET", token = session.token() } = {}) {
  const headers = { Authorization: `Bearer ${token}`, ...(ifMatch && { "If-Match": ifMatch }) };
  let response;
  try {
    response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(timeout) });
  } catch {
    // A browser does not tell whether the request was sent.
    throw new Problem({ detail: changes ? unconfirmedDetail : "Tollgate does not answer. Check that it is running" });
  }
  const { ok, status } = response;
  if (status === 401 && token === session.token()) session.end("The token is no longer accepted. Sign in again.");
  const answer = await response.json().catch(() => null);
  if (ok && answer) return answer;
  if (isStale(response)) throw new Problem({ detail: staleDetail, status });
  if (answer?.detail) throw new Problem(answer);
  // The answer was cut, or is that of a proxy which gave up waiting.
  if (changes && (ok || status >= 500)) throw new Problem({ detail: unconfirmedDetail, status });
  throw new Problem({ detail: `the answer, with status ${status}, is not Tollgate's`, status });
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
    put: async (body, ifMatch) => call("PUT", url(), { body, ifMatch }),
    post: async (body) => call("POST", url(), { body }),
    /** A POST that only reads. */
    ask: async (body) => call("POST", url(), { body, changes: false }),
    delete: async (ifMatch) => call("DELETE", url(), { ifMatch }),
  };
}

/** The address of one of the dashboard's pages. */
export const link = (page, parameters = {}) => `#/${page}${query(parameters)}`;
