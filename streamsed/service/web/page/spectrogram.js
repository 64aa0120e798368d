// The last seconds of a spectrogram, in a picture that is written round and round.

const STOPS = [[13, 16, 23], [28, 36, 84], [96, 48, 140], [196, 70, 112], [250, 150, 70], [255, 244, 190]];
const PALETTE = Array.from({ length: 256 }, (_, step) => {
  const place = (step / 256) * (STOPS.length - 1), [low, high] = STOPS.slice(Math.floor(place));
  return [...low.map((value, channel) => value + (high[channel] - value) * (place % 1)), 255];
});
// In the data's steps of half a decibel. The top of the scale follows the loudest sound, so any gain looks alike.
const RANGE = 140, LOWEST_TOP = 150, TOP_FALL_PER_FRAME = 0.02;

export class Spectrogram {
  #picture = document.createElement("canvas");
  #top = LOWEST_TOP;
  #frameSeconds;
  #next = 0;

  constructor(seconds, { frame_seconds, bands }) {
    this.#frameSeconds = frame_seconds;
    this.#picture.width = Math.round(seconds / frame_seconds);
    this.#picture.height = bands;
  }

  /** Returns the time at which the new frames end. */
  add({ start, bands, data }) {
    const steps = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    const context = this.#picture.getContext("2d"), column = new ImageData(1, bands), { width } = this.#picture;
    const first = Math.round(start / this.#frameSeconds);
    // Rounding may skip one frame. More than that is lost audio, and stays blank.
    if (Math.abs(first - this.#next) > 1) {
      for (let frame = Math.max(this.#next, first - width); frame < first; frame++) {
        context.clearRect(frame % width, 0, 1, bands);
      }
      this.#next = first;
    }
    for (let offset = 0; offset < steps.length; offset += bands) {
      const frame = steps.subarray(offset, offset + bands);
      this.#top = Math.max(LOWEST_TOP, this.#top - TOP_FALL_PER_FRAME, ...frame);
      frame.forEach((step, band) => {
        const shade = Math.max(0, Math.floor(255 * (1 + (step - this.#top) / RANGE)));
        column.data.set(PALETTE[shade], 4 * (bands - 1 - band));
      });
      context.putImageData(column, this.#next++ % width, 0);
    }
    return this.#next * this.#frameSeconds;
  }

  draw(context, left, top, width, height) {
    const frames = this.#picture.width, bands = this.#picture.height, seam = this.#next % frames;
    const split = Math.round((width * (frames - seam)) / frames);
    context.drawImage(this.#picture, seam, 0, frames - seam, bands, left, top, split, height);
    if (seam) context.drawImage(this.#picture, 0, 0, seam, bands, left + split, top, width - split, height);
  }
}
