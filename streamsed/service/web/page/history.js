// The list of events, newest first, under a heading for each day.

import { request, withQuery } from "./api.js";
import { counted, find, make } from "./dom.js";
import { Row, beginning } from "./row.js";

const PAGE = 50, SPARE_ROWS = 200, TIDY_MS = 1000, TOUCH_MS = 15000;
const [list, older, newer, note] = ["#events", "#older", "#newer", "#history-note"].map((selector) => find(selector));

let lastTouch = 0;
addEventListener("touchstart", () => (lastTouch = Date.now()), { passive: true });

function dayName(date) {
  const yesterday = new Date();
  yesterday.setDate(yesterday.getDate() - 1);
  const near = { [new Date().toDateString()]: "Today", [yesterday.toDateString()]: "Yesterday" };
  return near[date.toDateString()] ?? date.toLocaleDateString(undefined, { dateStyle: "full" });
}

/** A new row would move the others, under a pointer, the keyboard's focus, a reader or a finger. */
function isBeingRead() {
  const { top, bottom } = list.getBoundingClientRect(), isInView = bottom > 0 && top < innerHeight;
  const isScrolled = find("#history").scrollTop > 0 || top < 0;
  return list.matches(":hover, :has(:focus-visible)") || (isInView && (isScrolled || Date.now() - lastTouch < TOUCH_MS));
}

export class History {
  #rows = new Map(); // by id; a new one waits outside the list until nobody is reading that
  #headings = new Map();
  #filter; #room; #failure; #isLoaded;
  #turn = 0;
  #isOnline = true;

  constructor(filter) {
    this.#filter = filter;
    newer.onclick = () => {
      this.#arrange();
      find("[name=verdict]", list)?.focus();
    };
    setInterval(() => this.#arrangeIfFree(), TIDY_MS); // which also renames the days at midnight
  }

  reload() {
    this.#turn++;
    this.#rows.clear();
    [this.#room, this.#isLoaded, this.#failure, older.hidden] = [SPARE_ROWS, false, null, true];
    this.#arrange();
    this.#load();
  }

  suspend() {
    this.#isOnline = false;
    for (const row of this.#rows.values()) row.showSounding(false);
  }

  /** The rows stay. A replay brings the events that were missed, and the newest page their clips and verdicts. */
  resume({ active }) {
    this.#isOnline = true;
    for (const [id, row] of this.#rows) row.showSounding(active.some((onset) => onset.id === id));
    this.#load();
  }

  add(event) {
    const row = this.#rows.get(event.id);
    if (row) return row.show(event);
    // An offset whose onset is not here belongs to a page that is not loaded.
    if (event.type !== "onset" || !this.#filter.admits(event, beginning(event))) return;
    this.#rows.set(event.id, new Row(event));
    this.#arrangeIfFree();
  }

  addClip(id, url) {
    this.#rows.get(id)?.addClip(url);
  }

  showVerdict(id, verdict) {
    this.#rows.get(id)?.showVerdict(verdict);
  }

  async #load(before = "") {
    const turn = this.#turn, path = withQuery("history", { ...this.#filter.query, latest: 1, limit: PAGE, before });
    const { messages, clips, more, error } = await request(path).catch((error) => ({ error }));
    if (turn !== this.#turn) return;
    this.#failure = error?.message;
    if (error) {
      Object.assign(older, { hidden: false, textContent: "Try again", onclick: () => this.#load(before) });
      return this.#showNotes();
    }
    const isAsked = before || !this.#isLoaded;
    for (const event of messages) {
      if (!this.#rows.has(event.id)) this.#rows.set(event.id, new Row(event));
      const row = this.#rows.get(event.id);
      row.show(event);
      row.showSounding(this.#isOnline);
      row.showVerdict(event.verdict);
      if (clips[event.id]) row.addClip(clips[event.id]);
    }
    this.#isLoaded = true;
    this.#room += before ? messages.length : 0;
    this.#offerOlder(isAsked ? more : !older.hidden);
    const ids = new Set(messages.map(({ id }) => id));
    if (isAsked) this.#arrange((row) => !before || row.element.isConnected || ids.has(row.event.id));
    else this.#arrangeIfFree();
  }

  #offerOlder(isAny) {
    const onclick = () => this.#load(this.#sorted().at(-1)?.onsetSeq);
    Object.assign(older, { hidden: !isAny, textContent: "Show older", onclick });
  }

  #sorted() {
    return [...this.#rows.values()].sort((a, b) => b.began - a.began || b.onsetSeq - a.onsetSeq);
  }

  #arrangeIfFree() {
    // Past twice the room, the rows move all the same: a page that stays open for months must not grow.
    if (!find("li", list) || !isBeingRead() || this.#rows.size > 2 * this.#room) this.#arrange();
    else this.#showNotes();
  }

  /** Rows that are in the list already are never moved, since that would take the focus from them. */
  #arrange(isWanted = () => true) {
    const rows = this.#sorted(), wanted = new Set(), headings = new Map();
    for (const row of rows.splice(this.#room)) {
      this.#rows.delete(row.event.id);
      this.#offerOlder(true);
    }
    for (const row of rows.filter(isWanted)) {
      const name = dayName(row.began);
      headings.set(name, headings.get(name) ?? this.#headings.get(name) ?? make("li", { className: "day" }, make("h3", {}, name)));
      wanted.add(headings.get(name)).add(row.element);
    }
    this.#headings = headings;
    for (const element of [...list.children]) if (!wanted.has(element)) element.remove();
    let next = list.firstChild;
    for (const element of wanted) {
      if (element === next) next = next.nextSibling;
      else list.insertBefore(element, next);
    }
    this.#showNotes();
  }

  #showNotes() {
    const waiting = [...this.#rows.values()].filter((row) => !row.element.isConnected).length;
    newer.textContent = `Show ${counted(waiting, "new event")}`;
    newer.style.visibility = waiting ? "visible" : "hidden";
    const nothing = this.#filter.isEmpty ? "Nothing has been heard yet." : "No event fits this filter.";
    const text = this.#failure ? `The history could not be read: ${this.#failure}` : this.#rows.size ? "" : this.#isLoaded ? nothing : "Loading…";
    if (note.textContent !== text) Object.assign(note, { textContent: text, className: this.#failure ? "error" : "note" });
  }
}
