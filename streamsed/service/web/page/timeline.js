// A spectrogram above lanes, each with a label's score, its threshold as a dashed line, and its events.

import { spoken } from "./dom.js";
import { Spectrogram } from "./spectrogram.js";

const SECONDS = 20, TICK_SECONDS = 5;
const PICTURE = 120, GAP = 8, LANE = 23, LANE_GAP = 3, AXIS = 16, NAMES = 100, FIGURES = 34;
const style = getComputedStyle(document.documentElement);
const colour = Object.fromEntries(
  ["page", "text", "faint", "score", "event"].map((name) => [name, style.getPropertyValue(`--${name}`)]));

// Folded, it has this many lanes however many labels stir, so that nothing below it moves.
export const FOLDED_LANES = 5;
const STIRRING = 0.5; // of a label's threshold

export class Timeline {
  showsAll = false;
  latestLabel; // of the last event
  #canvas; #spectrogram; #batches; #events; #now;
  #thresholds = {};
  #slots = []; // the folded lanes: each has a label, and when that last stirred
  #isScheduled = false;

  constructor(canvas) {
    this.#canvas = canvas;
    this.clear();
    new ResizeObserver(() => this.#schedule()).observe(canvas);
  }

  setThresholds(thresholds) {
    this.#thresholds = thresholds;
    this.#slots = this.#slots.filter(({ label }) => label in thresholds);
    if (!(this.latestLabel in thresholds)) this.latestLabel = undefined;
  }

  showAll(showsAll) {
    const count = Object.keys(this.#thresholds).length;
    this.showsAll = showsAll;
    this.#canvas.style.height = `${PICTURE + GAP + LANE * (showsAll ? count : Math.min(count, FOLDED_LANES)) + AXIS}px`;
    this.#schedule();
  }

  get lanes() {
    const labels = Object.keys(this.#thresholds);
    return this.showsAll || labels.length <= FOLDED_LANES ? labels : this.#slots.map(({ label }) => label);
  }

  clear() {
    [this.#spectrogram, this.#batches, this.#events, this.#now] = [null, [], new Map(), 0];
    this.#schedule();
  }

  addSpectrogram(message) {
    this.#spectrogram ??= new Spectrogram(SECONDS, message);
    this.#now = this.#spectrogram.add(message);
    this.#schedule();
  }

  addScores(message) {
    if (message.edges[0] < this.#batches.at(-1)?.edges[0]) this.clear(); // the stream's clock has begun anew
    for (const [label, row] of Object.entries(message.scores)) {
      if (Math.max(...row) > STIRRING * this.#thresholds[label]) this.#giveLane(label, 0);
    }
    this.#batches.push(message);
    while (this.#batches[0].edges.at(-1) < message.edges[0] - SECONDS) this.#batches.shift();
  }

  addEvent(event) {
    if (event.reason === "crash") return; // it is on the clock of an earlier run
    this.#events.set(event.id, event);
    if (event.label in this.#thresholds) this.#giveLane((this.latestLabel = event.label), SECONDS);
    for (const [id, { offset }] of this.#events) if (offset < event.onset - SECONDS) this.#events.delete(id);
    this.#schedule();
  }

  /** It takes the lane that has been still for longest. An event keeps its lane for `seconds` more. */
  #giveLane(label, seconds) {
    const now = performance.now() / 1000, slots = this.#slots;
    let slot = slots.find((each) => each.label === label);
    if (!slot && slots.length < FOLDED_LANES) slots.push((slot = { stirred: 0 }));
    slot ??= slots.reduce((a, b) => (a.stirred <= b.stirred ? a : b));
    if (slot.label === label || slot.stirred < now + seconds) Object.assign(slot, { label, stirred: Math.max(slot.stirred, now + seconds) });
  }

  #schedule() {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    requestAnimationFrame(() => {
      this.#isScheduled = false;
      this.#draw();
    });
  }

  #draw() {
    const canvas = this.#canvas, { clientWidth, clientHeight } = canvas;
    if (!clientWidth) return;
    canvas.width = clientWidth * devicePixelRatio;
    canvas.height = clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d"), width = clientWidth - NAMES - FIGURES;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    const x = (time) => NAMES + width * Math.min(1, Math.max(0, 1 + (time - this.#now) / SECONDS));

    context.fillStyle = colour.page;
    context.fillRect(NAMES, 0, width, PICTURE);
    this.#spectrogram?.draw(context, NAMES, 0, width, PICTURE);
    context.fillStyle = colour.faint;
    context.textAlign = "right";
    for (const [name, height] of [["8 kHz", 0.95], ["2 kHz", 0.53], ["500 Hz", 0.19]]) {
      context.fillText(name, NAMES - GAP, PICTURE * (1 - height));
    }
    context.textAlign = "center";
    for (let ago = 0; ago <= SECONDS; ago += TICK_SECONDS) {
      context.fillText(ago ? `−${ago} s` : "now", x(this.#now - ago), clientHeight - AXIS / 2 + 2);
    }
    context.textAlign = "right";
    context.translate(0, PICTURE + GAP);
    canvas.dataset.lanes = this.lanes;
    if (!this.lanes.length) context.fillText("Labels appear here as they are heard", NAMES + width, LANE / 2);
    for (const label of this.lanes) {
      this.#drawLane(context, label, this.#thresholds[label], x, width);
      context.translate(0, LANE);
    }
  }

  #drawLane(context, label, threshold, x, width) {
    const height = LANE - LANE_GAP, y = (score) => height * (1 - score);
    const events = [...this.#events.values()].filter((event) => event.label === label && !event.held_back);
    const spans = new Path2D(), scores = new Path2D();
    for (const { onset, offset = this.#now } of events) spans.rect(x(onset), 0, x(offset) - x(onset), height);
    for (const { edges, scores: { [label]: row = [] } } of this.#batches) {
      row.forEach((score, frame) => {
        if (score > 0.01) scores.rect(x(edges[frame]), y(score), x(edges[frame + 1]) - x(edges[frame]), height * score);
      });
    }
    context.fillStyle = colour.page;
    context.fillRect(NAMES, 0, width, height);
    context.fillStyle = colour.score;
    context.fill(scores);

    context.save();
    context.clip(spans);
    context.fillStyle = colour.event;
    context.fill(scores);
    context.globalAlpha = 0.18;
    context.fill(spans);
    context.restore();

    context.save();
    context.globalAlpha = 0.5;
    context.strokeStyle = colour.faint;
    context.setLineDash([2, 3]);
    context.beginPath();
    context.moveTo(NAMES, Math.round(y(threshold)) + 0.5);
    context.lineTo(NAMES + width, Math.round(y(threshold)) + 0.5);
    context.stroke();
    context.restore();

    const isSounding = events.some((event) => event.type === "onset");
    const isInView = events.some((event) => event.offset > this.#now - SECONDS);
    context.fillStyle = isSounding ? colour.event : isInView ? colour.text : colour.faint;
    context.fillText(spoken(label), NAMES - GAP, height / 2, NAMES - GAP);
    context.fillText(this.#batches.at(-1)?.scores[label]?.at(-1).toFixed(2) ?? "", NAMES + width + FIGURES, height / 2);
  }
}
