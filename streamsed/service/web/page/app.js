// Ties the page together. Whatever comes from the server goes in through textContent, never as markup.

import { Card } from "./card.js";
import { History } from "./history.js";
import { subscribe } from "./socket.js";

// A connection that died quietly would leave every stream looking live, so the server is also asked in plain HTTP.
const PROBE_MS = 5000;

const cards = new Map();
const problems = new Map();
const history = new History();
const onScreen = new Set();
let unsubscribe, stopFrames, framesTimer, inputs;

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) onScreen[isIntersecting ? "add" : "delete"](target.dataset.name);
  chooseFrames();
}, { rootMargin: "300%" });

/** Frames cost the server work, so they are asked for only for cards that are on the screen or near it. */
function chooseFrames() {
  clearTimeout(framesTimer);
  framesTimer = setTimeout(() => {
    stopFrames?.();
    if (document.hidden || !onScreen.size) return;
    const parameters = [["scores", 1], ["spectrogram", 1], ...[...onScreen].map((name) => ["stream", name])];
    stopFrames = subscribe(parameters, (message) => cards.get(message.stream)?.showFrames(message));
  }, 150);
}

function showSummary() {
  const live = [...cards.values()].filter((card) => card.state === "live").length;
  const isOffline = problems.has("connection");
  document.body.classList.toggle("offline", isOffline);
  document.querySelector("#summary").textContent = isOffline ? "Offline" : `${live} of ${cards.size} live`;
  const items = [...problems].map(([part, detail]) =>
    Object.assign(document.createElement("li"), { textContent: `${part}: ${detail}` }));
  document.querySelector("#problems").replaceChildren(...items);
}

function begin(hello) {
  if (inputs !== JSON.stringify(hello.inputs)) {
    inputs = JSON.stringify(hello.inputs);
    watcher.disconnect();
    onScreen.clear();
    cards.clear();
    for (const { stream } of hello.streams) cards.set(stream, new Card(stream, hello.inputs[stream]));
    const elements = [...cards.values()].map((card) => card.element);
    document.querySelector("#streams").replaceChildren(...elements);
    elements.forEach((element) => watcher.observe(element));
  }
  problems.clear();
  for (const [part, detail] of Object.entries(hello.problems)) problems.set(part, detail);
  for (const card of cards.values()) card.forgetEvents();
  history.reload();
  [...hello.streams, ...hello.active].forEach(receive);
  chooseFrames();
}

function receive(message) {
  const card = cards.get(message.stream);
  if (message.type === "hello") begin(message);
  else if (message.type === "status") card.showStatus(message);
  else if (message.type === "clip") history.addClip(message.id, message.url);
  else if (message.type === "problem") problems[message.detail ? "set" : "delete"](message.part, message.detail);
  else if (message.type === "onset" || message.type === "offset") {
    card?.showEvent(message);
    history.add(message);
  }
  showSummary();
}

function showLoss() {
  problems.set("connection", "the live connection to streamsed is down; trying again");
  showSummary();
}

function connect() {
  unsubscribe?.();
  unsubscribe = subscribe([], receive, showLoss);
}

setInterval(async () => {
  const response = await fetch("icon.svg", { signal: AbortSignal.timeout(PROBE_MS) }).catch(() => null);
  if (response?.status === 401) location.reload();
  if (response) return;
  showLoss();
  connect();
}, PROBE_MS);
document.addEventListener("visibilitychange", chooseFrames);
connect();
