// Which events are shown. The URL holds the choice, so it can be shared, reloaded and gone back from.

import { find, setOptions, spoken } from "./dom.js";

const NAMES = ["stream", "label", "verdict", "from", "to"], TIMES = ["from", "to"];
const form = find("#filter");

/** As an input of type datetime-local wants it. */
export const localText = (date) => new Date(date - 60000 * date.getTimezoneOffset()).toISOString().slice(0, 19);

export class Filter {
  #onChange;
  #offered = { stream: [], label: [] };

  constructor(onChange) {
    this.#onChange = onChange;
    this.#read();
    form.onchange = ({ target: { name, value } }) =>
      this.set({ [name]: TIMES.includes(name) && value ? new Date(value).toISOString() : value, event: "" });
    form.elements.clear.onclick = () => {
      this.set(Object.fromEntries([...NAMES, "event", "by"].map((name) => [name, ""])));
      form.elements.stream.focus();
    };
    addEventListener("popstate", () => {
      if (this.search !== location.search) this.#update();
    });
  }

  /** The parameters of /history and /stats. */
  get query() {
    const { stream = "", label = "", verdict = "", from = "", to = "", event: id = "" } = this.chosen;
    return { stream, label, from, to, id, ...(verdict === "held_back" ? { held_back: 1 } : { verdict }) };
  }

  get isEmpty() {
    return Object.values(this.query).every((value) => !value);
  }

  /** Of an event that has just come, and so has no verdict. */
  admits(event, began) {
    const { stream, label, verdict, from, to, event: id } = this.chosen;
    return [[stream, event.stream], [label, event.label], [id, event.id]].every(([wanted, own]) => !wanted || wanted === own)
      && (!verdict || verdict === "none" || (verdict === "held_back" && Boolean(event.held_back)))
      && !(began < Date.parse(from)) && !(began >= Date.parse(to));
  }

  set(changes) {
    const entries = Object.entries({ ...this.chosen, ...changes }).filter(([, value]) => value);
    history.pushState(null, "", entries.length ? `?${new URLSearchParams(entries)}` : location.pathname);
    this.#update();
  }

  offer(streams, labels) {
    this.#offered = { stream: streams, label: labels.toSorted() };
    this.#read();
  }

  #update() {
    this.#read();
    this.#onChange();
  }

  #read() {
    this.search = location.search;
    this.chosen = Object.fromEntries(new URLSearchParams(location.search));
    for (const name of TIMES) if (isNaN(Date.parse(this.chosen[name]))) delete this.chosen[name];
    for (const name of NAMES) {
      const value = this.chosen[name] ?? "", field = form.elements[name];
      // The history may hold a name that the settings have lost.
      if (name in this.#offered) {
        setOptions(field, [...new Set([...this.#offered[name], value])].filter(Boolean), name === "label" ? spoken : String);
      }
      if (!TIMES.includes(name)) field.value = value;
      else if (field !== document.activeElement) field.value = value && localText(new Date(value)).slice(0, 16);
    }
    form.elements.clear.disabled = this.isEmpty;
  }
}
