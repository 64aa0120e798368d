// The list of events, newest first, with their clips.

import { spoken } from "./timeline.js";

const PAGE = 100, SPARE_ROWS = 200;
const REASONS = { stream_lost: "stream lost", shutdown: "shut down", crash: "crash" };
const [list, older, player] = ["#events", "#older", "#player"].map((selector) => document.querySelector(selector));

function beginning(event) {
  const seconds = event.type === "offset" ? event.offset - event.onset : 0;
  return new Date(Date.parse(event.time) - 1000 * seconds);
}

function length(event) {
  if (event.type === "onset") return "now";
  const seconds = event.offset - event.onset, reason = REASONS[event.reason];
  return `${seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`}${reason ? `, ${reason}` : ""}`;
}

export class History {
  #rows = new Map();
  #oldestSeq = "";
  #room = SPARE_ROWS;

  constructor() {
    older.onclick = () => this.#load(this.#oldestSeq);
  }

  reload() {
    this.#rows.clear();
    list.replaceChildren();
    this.#room = SPARE_ROWS;
    this.#load("");
  }

  add(event) {
    const row = this.#rows.get(event.id) ?? this.#insert(event);
    if (row.dataset.seq > event.seq) return; // its offset is there already
    const write = (selector, text) => (row.querySelector(selector).textContent = text);
    const began = beginning(event), isToday = began.toDateString() === new Date().toDateString();
    row.dataset.seq = event.seq;
    row.classList.toggle("open", event.type === "onset");
    write(".label", spoken(event.label));
    write(".length", length(event));
    write(".where", event.stream);
    write(".score", event.score.toFixed(2));
    write("time", isToday ? began.toLocaleTimeString() : began.toLocaleString());
    document.querySelector("#nothing-yet").hidden = true;
    // A page that stays open for months must not grow.
    while (this.#rows.size > this.#room) {
      this.#rows.delete(list.lastChild.dataset.id);
      list.lastChild.remove();
      this.#oldestSeq = list.lastChild.dataset.seq;
      older.hidden = false;
    }
  }

  addClip(id, url) {
    const button = this.#rows.get(id)?.querySelector(".play");
    if (!button) return;
    button.hidden = false;
    button.onclick = () => {
      player.hidden = false;
      player.src = url;
      player.play().catch(({ name }) => {
        if (name === "NotSupportedError") Object.assign(button, { textContent: "Gone", disabled: true });
      });
    };
  }

  #insert(event) {
    const row = document.querySelector("#event").content.firstElementChild.cloneNode(true);
    Object.assign(row.dataset, { id: event.id, began: beginning(event).getTime() });
    list.insertBefore(row, [...list.children].find((other) => +other.dataset.began < +row.dataset.began));
    this.#rows.set(event.id, row);
    return row;
  }

  async #load(before) {
    const response = await fetch(`history?limit=${PAGE}&before=${before}`).catch(() => null);
    if (!response?.ok) return;
    const { messages, clips, more } = await response.json();
    this.#room += messages.length;
    messages.forEach((event) => this.add(event));
    Object.entries(clips).forEach(([id, url]) => this.addClip(id, url));
    this.#oldestSeq = messages.at(-1)?.seq ?? before;
    older.hidden = !more;
  }
}
