// Makes this phone or computer the microphone of an ingest stream, until it is told to stop or the microphone ends.

import { request, socketUrl, withQuery } from "./api.js";
import { find, write } from "./dom.js";

const MAX_UNSENT_BYTES = 1e6, RETRY_MS = 1500;
// Made for calls, these would remove the very sounds that are listened for.
const RAW_SOUND = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const START = "Listen through this device", STOP = "Stop this device's microphone";
const WOULD_BE_TAKEN = 426; // the answer to a plain GET, when nothing but the upgrade is missing

export class Sender {
  #card; #name; #channels;
  #live = null; // what must be let go of: the microphone, its context, the socket and the timer

  constructor(card, name, channels) {
    [this.#card, this.#name, this.#channels] = [card, name, channels];
    Object.assign(find(".send", card), { disabled: !isSecureContext, onclick: () => (this.#live ? this.stop() : this.#start()) });
    this.#show(isSecureContext ? "" : "A browser gives its microphone only to a page that is served over HTTPS.");
    document.addEventListener("visibilitychange", () => this.#keepAwake());
  }

  stop(cause = "") {
    const { microphone, context, socket, retry, awake } = this.#live ?? {};
    this.#live = null;
    clearTimeout(retry);
    socket?.close(1000);
    microphone?.getTracks().forEach((track) => track.stop());
    context?.close();
    awake?.then((lock) => lock?.release());
    this.#show(cause);
  }

  async #start() {
    const live = (this.#live = { context: new AudioContext() }), { context } = live, channels = this.#channels();
    this.#show("");
    try {
      await context.audioWorklet.addModule("sender-worklet.js");
      live.microphone = await navigator.mediaDevices.getUserMedia({ audio: { ...RAW_SOUND, channelCount: channels } });
      if (live !== this.#live) return live.microphone.getTracks().forEach((track) => track.stop());
      const worklet = new AudioWorkletNode(context, "sender", {
        channelCount: channels, channelCountMode: "explicit", processorOptions: { channels },
      });
      context.createMediaStreamSource(live.microphone).connect(worklet).connect(context.destination);
      const [track] = live.microphone.getAudioTracks();
      // An ended or muted track gives zeros, which would pass for a quiet room.
      worklet.port.onmessage = ({ data }) => {
        const { socket } = live;
        if (live !== this.#live) return;
        if (track.readyState === "ended") this.stop("The microphone was unplugged or taken away.");
        else if (!track.muted && socket.readyState === WebSocket.OPEN && socket.bufferedAmount < MAX_UNSENT_BYTES) socket.send(data);
      };
      this.#connect(live, withQuery("ingest", { stream: this.#name, format: `s16le:${context.sampleRate}:${channels}` }));
      this.#keepAwake();
    } catch (error) {
      if (live === this.#live) this.stop(error.message);
    }
  }

  #connect(live, path) {
    live.socket = new WebSocket(socketUrl(path));
    live.socket.onopen = () => {
      live.hasSent = true;
      this.#show("");
    };
    live.socket.onclose = async ({ reason }) => {
      // A browser hides why a handshake was refused, so the same is asked again in plain HTTP.
      const { status, message } = live === this.#live ? await request(path).catch((error) => error) : {};
      if (live !== this.#live) return;
      const isRefused = status && status !== WOULD_BE_TAKEN;
      // After a break, the sender that is in the way may be this one's own dead connection.
      if (isRefused && !(status === 409 && live.hasSent)) return this.stop(`Refused: ${message}.`);
      this.#show(`Not sending (${reason || (status === WOULD_BE_TAKEN ? "the connection broke" : message)}); trying again.`);
      live.retry = setTimeout(() => this.#connect(live, path), RETRY_MS);
    };
  }

  /** The browser drops the lock whenever the page is hidden. */
  #keepAwake() {
    if (this.#live && !document.hidden) this.#live.awake = navigator.wakeLock?.request().catch(() => null);
  }

  #show(note) {
    write(this.#card, { ".send": this.#live ? STOP : START, ".send-note": note });
  }
}
