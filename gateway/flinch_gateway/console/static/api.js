// The admin API. The token is kept for this tab alone, and is never put in an address or a cookie.

const KEY = "flinch-admin-token";
const TIMEOUT_MS = 30_000;

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export const domainPath = (name, rest = "") => `domains/${encodeURIComponent(name)}${rest}`;

/** Throws an Error with the gateway's `message` and `status`. A write with a `version` fails if that is out of date. */
export async function request(method, path, { json, csv, version, signal = AbortSignal.timeout(TIMEOUT_MS) } = {}) {
  const headers = { authorization: `Bearer ${token.get()}` };
  if (json || csv) headers["content-type"] = csv ? "text/csv" : "application/json";
  if (version !== undefined) headers["if-match"] = `"${version}"`;
  const options = { method, headers, body: csv ?? JSON.stringify(json), signal, cache: "no-store" };
  const response = await fetch(`admin/${path}`, options).catch((cause) => {
    throw new Error("The gateway does not answer.", { cause });
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null); // a proxy's error page is not JSON
  const message = body?.error?.message ?? `The gateway answered with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const call = async (...details) => (await request(...details)).json();

export async function download(path, name) {
  const blob = await (await request("GET", path)).blob(), href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
  return blob;
}

export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice(6));
  }
}
