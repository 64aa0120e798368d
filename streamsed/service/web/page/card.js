// One stream: its line at the top of the page, and its card with its state, its lanes and its overrides.

import { openAdjust } from "./adjust.js";
import { request, streamPath } from "./api.js";
import { counted, find, fromTemplate, make, showError, spoken, write } from "./dom.js";
import { Sender } from "./sender.js";
import { openTeach } from "./teach.js";
import { FOLDED_LANES, Timeline } from "./timeline.js";

const QUIETEST_DBFS = -80;

function describeRule({ min_level_dbfs: level, quiet_hours: hours, not_while: labels }) {
  const parts = [
    level !== undefined && `only above ${level} dBFS`,
    hours && `not ${hours.join(", ")}`,
    labels && `not while ${labels.map(spoken).join(" or ")}`,
  ];
  return parts.filter(Boolean).join("; ") || "no rule";
}

export class Card {
  element = fromTemplate("stream");
  headline = fromTemplate("headline");
  #sounding = new Map();
  #timeline = new Timeline(find("canvas", this.element));
  #name; #input; #sender; #shownState;

  constructor(name, filter) {
    this.#name = this.element.dataset.name = this.headline.title = name;
    write(this.element, { h2: name });
    write(this.headline, { ".where": name });
    find("button", this.headline).onclick = () => this.element.focus();
    find(".pause", this.element).onclick = () => this.#change({ enabled: this.state === "paused" });
    find(".adjust", this.element).onclick = () => openAdjust(name, this.#input, this.#timeline.latestLabel);
    find(".teach", this.element).onclick = () => openTeach(name, filter);
    find(".lanes", this.element).onclick = () => this.#showLanes(!this.#timeline.showsAll);
  }

  close() {
    this.#sender?.stop();
  }

  showInput(input) {
    this.#input = input;
    write(this.element, { ".source": `${input.source} · model ${input.model}` });
    this.#timeline.setThresholds(input.thresholds);
    this.#showLanes(this.#timeline.showsAll);
    find(".send", this.element).hidden = input.source !== "ingest";
    if (input.source === "ingest") this.#sender ??= new Sender(this.element, this.#name, () => this.#input.channels);
    find(".overrides", this.element).replaceChildren(...this.#listOverrides());
  }

  showStatus({ state, detail, problem, expected }) {
    const isIdle = expected && state === "lost";
    this.state = state;
    this.#showState(isIdle ? "idle" : state, state === "ended" && !expected ? "lost" : null);
    this.element.classList.toggle("deaf", state !== "live" && state !== "silent" && !problem);
    write(this.element, { ".detail": isIdle ? "waiting for a sender" : detail, ".pause": state === "paused" ? "Resume" : "Pause" });
    find(".teach", this.element).disabled = find(".pause", this.element).disabled = state === "ended";
  }

  showOffline() {
    this.#sounding.clear();
    this.#showState("unknown");
  }

  showEvent(event) {
    this.#timeline.addEvent(event);
    if (event.held_back) return;
    this.#sounding[event.type === "onset" ? "set" : "delete"](event.id, spoken(event.label));
    this.#showSounding();
  }

  forgetEvents() {
    this.#sounding.clear();
    this.#showSounding();
    this.#timeline.clear();
  }

  showFrames(message) {
    if (message.type === "spectrogram") this.#timeline.addSpectrogram(message);
    if (message.type !== "scores") return;
    this.element.classList.add("heard");
    this.#timeline.addScores(message);
    const level = Math.max(...message.levels_dbfs);
    find(".bar span", this.element).style.width = `${Math.max(0, 100 * (1 - level / QUIETEST_DBFS))}%`;
    write(this.element, { ".decibels": level < -99 ? "silence" : `${Math.round(level)} dB` });
  }

  #showState(state, tint) {
    this.#shownState = state;
    this.element.dataset.state = this.headline.dataset.state = tint ?? state;
    write(this.element, { ".state": state });
    this.#showSounding();
  }

  #showSounding() {
    const labels = [...this.#sounding.values()].join(", ");
    write(this.element, { ".sounding": labels });
    write(this.headline, { ".what": labels || (this.#shownState === "live" ? "quiet" : this.#shownState) });
    this.headline.classList.toggle("active", Boolean(labels));
  }

  #showLanes(showsAll) {
    const count = Object.keys(this.#input.thresholds).length, button = find(".lanes", this.element);
    this.#timeline.showAll(showsAll);
    Object.assign(button, { hidden: count <= FOLDED_LANES, ariaExpanded: showsAll });
    button.textContent = showsAll ? "Active labels" : `All ${count} labels`;
  }

  #listOverrides() {
    const { overrides: { enabled, thresholds = {}, muted = [], rules = {} }, configured_thresholds: own, taught } = this.#input;
    const item = (text, onclick, action = "Reset") =>
      make("li", {}, make("span", {}, text), make("button", { onclick, className: "writes", ariaLabel: `${action}: ${text}` }, action));
    const reset = (text, change) => item(text, () => this.#change(change));
    return [
      ...(enabled === undefined ? [] : [reset(enabled ? "Resumed here" : "Paused here", { enabled: null })]),
      ...Object.entries(thresholds).map(([label, value]) =>
        reset(`${spoken(label)}: threshold ${value}, not ${own[label] ?? "in use"}`, { thresholds: { [label]: null } })),
      ...muted.map((label) => reset(`${spoken(label)}: muted`, { muted: muted.filter((other) => other !== label) })),
      ...Object.entries(rules).map(([label, rule]) => reset(`${spoken(label)}: ${describeRule(rule)}`, { rules: { [label]: null } })),
      ...Object.entries(taught).map(([label, { clips, applies }]) => {
        const how = applies ? `taught from ${counted(clips, "clip")}` : "taught to another model; teach it again";
        return item(`${spoken(label)}: ${how}`, () => this.#forget(label), "Forget");
      }),
    ];
  }

  #change(body) {
    if (document.activeElement.closest(".overrides")) this.element.focus({ preventScroll: true }); // its button will go
    request(streamPath(this.#name), { method: "PATCH", body }).catch(showError);
  }

  #forget(label) {
    if (!confirm(`Forget ${spoken(label)}? It would have to be taught again.`)) return;
    request(`${streamPath(this.#name)}/sounds/${encodeURIComponent(label)}`, { method: "DELETE" }).catch(showError);
  }
}
