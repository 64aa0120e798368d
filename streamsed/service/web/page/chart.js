// Counts by hour or by day, as bars. A bar is a button that narrows the history to its time.

import { request, withQuery } from "./api.js";
import { counted, find, make, write } from "./dom.js";

const REFRESH_MS = 3000, DAYS = 30;
const figure = find("#chart"), bars = find(".bars", figure);
const FORMATS = { hour: { weekday: "short", hour: "numeric" }, day: { month: "short", day: "numeric" } };

const midnight = (time, days = 0) => {
  const date = new Date(time);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);
};

const duration = (seconds) =>
  seconds < 120 ? `${Math.round(seconds)} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;

export class Chart {
  #filter; #timer;
  #turn = 0;

  constructor(filter) {
    this.#filter = filter;
    for (const button of figure.querySelectorAll("[name=by]")) button.onclick = () => filter.set({ by: button.value });
  }

  reloadSoon() {
    this.#timer ??= setTimeout(() => this.reload(), REFRESH_MS);
  }

  async reload() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const by = this.#filter.chosen.by === "day" ? "day" : "hour", turn = ++this.#turn;
    const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    for (const button of figure.querySelectorAll("[name=by]")) button.ariaPressed = button.value === by;
    try {
      const { bins } = await request(withQuery("stats", { ...this.#filter.query, id: "", ...this.#span(by), by, timezone }));
      if (turn === this.#turn) this.#draw(bins, by);
    } catch (error) {
      if (turn === this.#turn) write(figure, { figcaption: `No counts: ${error.message}` });
    }
  }

  /** The day or the month around the chosen time, so that the bars beside it can be chosen next. */
  #span(by) {
    const { from, to } = this.#filter.chosen, anchor = from ?? (to && Date.parse(to) - 1);
    if (!anchor || (by === "day" && midnight(anchor) > midnight(Date.now(), -DAYS))) return { from: "", to: "" };
    return { from: midnight(anchor).toISOString(), to: midnight(anchor, by === "day" ? DAYS : 1).toISOString() };
  }

  #draw(bins, by) {
    const name = (bin) => new Date(bin.start).toLocaleString(undefined, FORMATS[by]);
    const most = Math.max(...bins.map((bin) => bin.count)), { from, to } = this.#filter.chosen;
    // The same buttons stay, or the keyboard's focus would be lost at each new event.
    while (bars.children.length > bins.length) bars.lastChild.remove();
    while (bars.children.length < bins.length) bars.append(make("button", {}, make("span")));
    bins.forEach((bin, at) => {
      const button = bars.children[at], [start, end] = [bin.start, bin.end].map((time) => new Date(time));
      button.title = button.ariaLabel = `${name(bin)}: ${counted(bin.count, "event")}, ${duration(bin.seconds)}`;
      button.disabled = !bin.count;
      button.classList.toggle("outside", end <= Date.parse(from) || start >= Date.parse(to));
      button.firstChild.style.height = bin.count ? `${Math.max(4, (100 * bin.count) / most)}%` : 0;
      button.onclick = () => this.#filter.set({ from: start.toISOString(), to: end.toISOString(), by: "hour", event: "" });
    });
    const total = (key) => bins.reduce((sum, bin) => sum + bin[key], 0);
    write(figure, {
      figcaption: `${counted(total("count"), "event")}, ${duration(total("seconds"))}${most ? `; up to ${most} in one ${by}` : ""}`,
      ".first": name(bins[0]),
      ".middle": name(bins[bins.length >> 1]),
      ".last": name(bins.at(-1)),
    });
  }
}
