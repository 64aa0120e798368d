// Websockets by relative URL, so that the page works wherever a proxy has put it.

export function socketUrl(path, parameters = []) {
  const url = new URL(`${path}?${new URLSearchParams(parameters)}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  return url;
}

const RETRY_MS = 1500;

/** Stays connected to /events until the function that it returns is called. */
export function subscribe(parameters, onMessage, onLoss = () => {}) {
  let socket, retry;
  function connect() {
    socket = new WebSocket(socketUrl("events", parameters));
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
