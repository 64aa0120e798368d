// Requests and websockets, by relative URL, so that the page works wherever a proxy has put it.

const RETRY_MS = 1500, ANSWER_MS = 15000;

/** Gives the answer's JSON, or throws an Error that a person can read. Its `status` is 0 if nothing answered. */
export async function request(path, { method = "GET", body, waitMs = ANSWER_MS } = {}) {
  const sent = method === "GET" ? {} : { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body ?? {}) };
  const response = await fetch(path, { method, ...sent, signal: AbortSignal.timeout(waitMs) }).catch(() => null);
  const type = response?.headers.get("Content-Type") ?? "";
  if (response?.ok) return type.includes("json") && method !== "HEAD" ? response.json() : null;
  if (response?.status === 401) location.reload();
  // streamsed gives its reasons in plain text. Anything else is a proxy's.
  const isOurs = type.startsWith("text/plain");
  const message = isOurs ? (await response.text()).trim() : "streamsed cannot be reached";
  throw Object.assign(new Error(message), { status: isOurs ? response.status : 0 });
}

export const withQuery = (path, parameters) => `${path}?${new URLSearchParams(parameters)}`;
export const streamPath = (name) => `streams/${encodeURIComponent(name)}`;

export function socketUrl(path) {
  const url = new URL(path, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  return url;
}

/** Stays connected to /events until the function that it returns is called. `parameters` is asked at each connection. */
export function subscribe(parameters, onMessage, onLoss = () => {}) {
  let socket, retry;
  function connect() {
    socket = new WebSocket(socketUrl(withQuery("events", parameters())));
    socket.onmessage = (message) => onMessage(JSON.parse(message.data));
    socket.onclose = () => {
      retry = setTimeout(connect, RETRY_MS);
      onLoss();
    };
  }
  connect();
  return () => {
    clearTimeout(retry);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}
