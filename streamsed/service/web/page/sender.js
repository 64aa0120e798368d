// Makes this phone or computer the microphone of an ingest stream.

import { socketUrl } from "./socket.js";

const MAX_UNSENT_BYTES = 1e6;
// Made for calls, these would remove the very sounds that are listened for.
const RAW_SOUND = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const START = "Listen through this device", STOP = "Stop this device's microphone";

/** Returns the function that stops it. `onEnd` is given the cause. */
async function send(name, channels, onEnd) {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: { ...RAW_SOUND, channelCount: channels } });
  const context = new AudioContext();
  await context.audioWorklet.addModule("sender-worklet.js");
  const worklet = new AudioWorkletNode(context, "sender", {
    channelCount: channels, channelCountMode: "explicit", processorOptions: { channels },
  });
  const socket = new WebSocket(socketUrl("ingest", { stream: name, format: `s16le:${context.sampleRate}:${channels}` }));
  const awake = navigator.wakeLock?.request().catch(() => null);
  context.createMediaStreamSource(microphone).connect(worklet).connect(context.destination);
  worklet.port.onmessage = ({ data }) => {
    if (socket.readyState === WebSocket.OPEN && socket.bufferedAmount < MAX_UNSENT_BYTES) socket.send(data);
  };
  socket.onclose = async ({ code, reason }) => {
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
    (await awake)?.release();
    onEnd(code === 1000 ? "" : reason || "refused or cut off");
  };
  return () => socket.close(1000);
}

export function offerMicrophone(button, name, channels) {
  function offer(cause) {
    button.textContent = cause ? `${START} (${cause})` : START;
    button.onclick = async () => {
      button.onclick = null;
      try {
        button.onclick = await send(name, channels, offer);
        button.textContent = STOP;
      } catch (error) {
        offer(error.message);
      }
    };
  }
  button.hidden = false;
  button.disabled = !isSecureContext;
  offer(isSecureContext ? "" : "needs HTTPS");
}
