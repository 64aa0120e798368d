// One event of the history, with its clip and its verdict.

import { request } from "./api.js";
import { find, fromTemplate, make, showError, spoken, toast, write } from "./dom.js";
import { localText } from "./filter.js";
import { giveVerdict } from "./verdicts.js";

const ENDINGS = { stream_lost: "stream lost", shutdown: "shut down", crash: "crash" };
const REASONS = { muted: "muted", quiet_hours: "quiet hours", min_level: "too faint" };

export function beginning(event) {
  const seconds = event.type === "offset" ? event.offset - event.onset : 0;
  return new Date(Date.parse(event.time) - 1000 * seconds);
}

function length({ onset, offset, reason }) {
  const seconds = offset - onset, text = seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
  return reason in ENDINGS ? `${text}, ${ENDINGS[reason]}` : text;
}

function describeHolding({ held_back: reason, held_back_by: by }) {
  if (reason === "correction") return ["Held back: like ", make("a", { href: `?event=${by}` }, "one marked wrong")];
  return reason ? [`Held back: ${reason === "not_while" ? `${spoken(by)} was heard` : REASONS[reason] ?? reason}`] : [];
}

export class Row {
  element = fromTemplate("event");
  #verdict = null;
  #clipUrl;

  constructor(event) {
    this.began = beginning(event);
    this.element.dataset.id = event.id;
    this.element.classList.toggle("held-back", Boolean(event.held_back));
    find(".reason", this.element).append(...describeHolding(event));
    find(".play", this.element).onclick = () => this.#play();
    for (const button of this.element.querySelectorAll("[name=verdict]")) button.onclick = () => this.#judge(button.value);
    this.show(event);
  }

  get isOpen() {
    return this.event.type === "onset";
  }

  show(event) {
    this.onsetSeq ??= event.type === "onset" ? event.seq : event.onset_seq;
    if (this.event?.seq > event.seq) return; // its offset is here already
    this.event = event;
    const level = event.level_unit === "dB(A)" ? `${Math.round(event.lafmax)} dB(A)` : `${Math.round(event.level_dbfs)} dBFS`;
    write(this.element, {
      ".label": spoken(event.label),
      ".where": event.stream,
      ".figures": `${event.score.toFixed(2)} · ${level}`,
      time: beginning(event).toLocaleTimeString(),
    });
    this.showSounding(true);
  }

  /** With no connection, nobody knows whether an open event still sounds. */
  showSounding(isKnown) {
    this.element.classList.toggle("open", this.isOpen && isKnown);
    write(this.element, { ".length": !this.isOpen ? length(this.event) : isKnown ? "now" : "end unknown" });
  }

  showVerdict(verdict) {
    this.#verdict = verdict ?? null;
    this.element.dataset.verdict = verdict ?? "";
    for (const button of this.element.querySelectorAll("[name=verdict]")) button.ariaPressed = button.value === verdict;
  }

  addClip(url) {
    this.#clipUrl = url;
    this.element.classList.add("has-clip");
  }

  async #judge(pressed) {
    const given = await giveVerdict(this.event.id, pressed === this.#verdict ? null : pressed);
    if (given) this.showVerdict(given.verdict);
  }

  #play() {
    const when = localText(this.began).replace("T", "_").replaceAll(":", "-"), { label, stream } = this.event;
    const audio = make("audio", { src: this.#clipUrl, controls: true });
    audio.onplay = () => document.querySelectorAll("audio").forEach((other) => other === audio || other.pause());
    audio.onerror = () => this.#explainFailure();
    const link = make("a", { href: this.#clipUrl, download: `${when}_${label}_${stream}.wav` }, "Download");
    find(".player", this.element).replaceChildren(audio, link);
    audio.play().catch(() => {}); // onerror tells of it
  }

  /** A browser reports a missing clip and a missing server alike. */
  async #explainFailure() {
    find(".player", this.element).replaceChildren();
    try {
      await request(this.#clipUrl, { method: "HEAD" });
      toast("This browser could not play the clip.", true);
    } catch (error) {
      if (error.status === 404) Object.assign(find(".play", this.element), { textContent: "Gone", disabled: true });
      else showError(error);
    }
  }
}
