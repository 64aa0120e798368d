// Ties the page together: one connection for events, another for the frames of the cards that are in view.

import { request, subscribe } from "./api.js";
import { Card } from "./card.js";
import { Chart } from "./chart.js";
import { find, make, showError } from "./dom.js";
import { Filter } from "./filter.js";
import { History } from "./history.js";
import { loadVerdicts } from "./verdicts.js";

// A connection that died quietly would leave every stream looking live, so the server is also asked in plain HTTP.
const PROBE_MS = 5000;

const cards = new Map();
const problems = new Map();
const onScreen = new Set();
const filter = new Filter(() => [history, chart].forEach((part) => part.reload()));
const history = new History(filter), chart = new Chart(filter);
let unsubscribe, stopFrames, framesTimer, lastSeq, liveFromSeq;

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target.dataset.name);
  chooseFrames();
}, { rootMargin: "300%" });

/** Frames cost the server work, so they are asked for only for cards that are on the screen or near it. */
function chooseFrames() {
  clearTimeout(framesTimer);
  framesTimer = setTimeout(() => {
    stopFrames?.();
    const names = [...onScreen].filter((name) => cards.has(name));
    if (document.hidden || !names.length) return;
    const parameters = [["scores", 1], ["spectrogram", 1], ...names.map((name) => ["stream", name])];
    stopFrames = subscribe(() => parameters, (message) => cards.get(message.stream)?.showFrames(message));
  }, 150);
}

function showSummary() {
  const live = [...cards.values()].filter((card) => card.state === "live").length;
  const isOffline = problems.has("connection");
  document.body.classList.toggle("offline", isOffline);
  find("#summary").textContent = isOffline ? "Offline: trying again" : `${live} of ${cards.size} live`;
}

function showProblems() {
  find("#problems").replaceChildren(...[...problems].map(([part, detail]) => make("li", {}, `${part}: ${detail}`)));
  showSummary();
}

/** Cards are kept where they can be, since one may be this device's microphone. */
function showSettings({ streams, inputs, classes }) {
  const names = streams.map((status) => status.stream), isSame = String(names) === String([...cards.keys()]);
  for (const [name, card] of cards) {
    if (names.includes(name)) continue;
    watcher.unobserve(card.element);
    card.close();
    cards.delete(name);
  }
  for (const status of streams) {
    const name = status.stream;
    if (!cards.has(name)) cards.set(name, new Card(name, filter));
    cards.get(name).showInput(inputs[name]);
    cards.get(name).showStatus(status);
    watcher.observe(cards.get(name).element);
  }
  if (!isSame) {
    find("#streams").replaceChildren(...names.map((name) => cards.get(name).element));
    find("#now").replaceChildren(...names.map((name) => cards.get(name).headline));
    chooseFrames();
  }
  filter.offer(names, classes);
  loadVerdicts();
  showSummary();
}

function begin(hello) {
  showSettings(hello);
  problems.clear();
  for (const [part, detail] of Object.entries(hello.problems)) problems.set(part, detail);
  showProblems();
  for (const card of cards.values()) card.forgetEvents();
  for (const onset of hello.active) cards.get(onset.stream)?.showEvent(onset);
  history.resume(hello);
  chart.reload();
  liveFromSeq = hello.last_seq;
  if (lastSeq === undefined || hello.pruned) lastSeq = hello.last_seq;
}

function receiveEvent(event) {
  lastSeq = event.seq;
  if (event.seq > liveFromSeq) cards.get(event.stream)?.showEvent(event); // and not replayed
  history.add(event);
  chart.reloadSoon();
}

const RECEIVERS = {
  hello: begin,
  settings: showSettings,
  onset: receiveEvent,
  offset: receiveEvent,
  clip: ({ id, url }) => history.addClip(id, url),
  status(status) {
    cards.get(status.stream)?.showStatus(status);
    showSummary();
  },
  problem({ part, detail }) {
    problems[detail ? "set" : "delete"](part, detail);
    showProblems();
  },
  verdict({ id, verdict }) {
    history.showVerdict(id, verdict);
    chart.reloadSoon();
    loadVerdicts();
  },
};

function showLoss() {
  problems.set("connection", "the live connection to streamsed is down; trying again");
  for (const card of cards.values()) card.showOffline();
  history.suspend();
  showProblems();
}

function connect() {
  unsubscribe?.();
  const parameters = () => ({ held_back: 1, since: lastSeq ?? "" });
  unsubscribe = subscribe(parameters, (message) => RECEIVERS[message.type]?.(message), showLoss);
}

async function probe() {
  try {
    const access = await request("access", { waitMs: PROBE_MS });
    document.body.classList.toggle("read-only", !access.may_write);
    find("#log-out").hidden = !access.logged_in;
  } catch {
    showLoss();
    connect();
  }
}

find("#log-out").onclick = () => request("logout", { method: "POST" }).then(() => location.reload(), showError);
document.addEventListener("visibilitychange", chooseFrames);
setInterval(probe, PROBE_MS);
probe();
connect();
history.reload();
