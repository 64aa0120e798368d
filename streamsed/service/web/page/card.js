// One stream's card: its state, its level, and what it hears.

import { offerMicrophone } from "./sender.js";
import { Timeline, spoken } from "./timeline.js";

const QUIETEST_DBFS = -80;

export class Card {
  #sounding = new Map();
  #timeline;

  constructor(name, input) {
    this.element = document.querySelector("#stream").content.firstElementChild.cloneNode(true);
    this.element.dataset.name = name;
    this.#write("h2", name);
    this.#write(".source", `${input.source} · model ${input.model}`);
    this.#timeline = new Timeline(this.element.querySelector("canvas"), input.thresholds);
    if (input.source === "ingest") offerMicrophone(this.element.querySelector(".send"), name, input.channels);
  }

  showStatus({ state, detail, problem }) {
    this.state = this.element.dataset.state = state;
    this.element.classList.toggle("deaf", state !== "live" && state !== "silent" && !problem);
    this.#write(".state", state);
    this.#write(".detail", detail);
  }

  showEvent(event) {
    this.#sounding[event.type === "onset" ? "set" : "delete"](event.id, spoken(event.label));
    this.#write(".sounding", [...this.#sounding.values()].join(", "));
    this.#timeline.addEvent(event);
  }

  forgetEvents() {
    this.#sounding.clear();
    this.#write(".sounding", "");
    this.#timeline.clear();
  }

  showFrames(message) {
    if (message.type === "spectrogram") this.#timeline.addSpectrogram(message);
    if (message.type !== "scores") return;
    this.element.classList.add("heard");
    this.#timeline.addScores(message);
    const level = Math.max(...message.levels_dbfs);
    this.element.querySelector(".bar span").style.width = `${Math.max(0, 100 * (1 - level / QUIETEST_DBFS))}%`;
    this.#write(".decibels", level < -99 ? "silence" : `${Math.round(level)} dB`);
  }

  #write(selector, text) {
    this.element.querySelector(selector).textContent = text;
  }
}
