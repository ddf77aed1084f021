// Talking to the server. The token comes in the link's fragment, which no request carries.

const KEY = "eventbus-token";
let skew = 0;

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => Boolean(localStorage.getItem(KEY));
/** Keeps only what a header can hold. */
export const useToken = (token) => localStorage.setItem(KEY, token.replace(/[^!-~]/g, ""));
/** The time by the server's clock, which stamps what the page counts from. */
export const now = () => Date.now() + skew;

export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  useToken(token);
  history.replaceState(null, "", location.pathname);
}

async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(KEY) ?? ""}` };
  const response = await fetch(`api/${path}`, { ...options, headers });
  const behind = Date.parse(response.headers.get("Date")) - Date.now();
  skew = Math.abs(behind) > 5000 ? behind : 0; // the header is good to a second or two
  if (!response.ok) throw new Refused(response.status, await response.text());
  return response;
}

export async function get(path, params = {}) {
  return (await request(`${path}?${new URLSearchParams(params)}`)).json();
}

export async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/** Calls `onSignal` whenever server-sent events arrive, until the stream ends. */
export async function listen(onSignal) {
  // `EventSource` cannot send a header, and would put the token into a URL.
  const reader = (await request("live")).body.getReader();
  while (!(await reader.read()).done) onSignal();
}
