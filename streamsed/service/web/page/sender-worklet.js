// Gathers the microphone's samples into blocks of interleaved 16-bit PCM.

const BLOCK_SECONDS = 0.08;

registerProcessor("sender", class extends AudioWorkletProcessor {
  filled = 0;

  constructor({ processorOptions: { channels } }) {
    super();
    this.block = new Int16Array(channels * Math.round(BLOCK_SECONDS * sampleRate));
  }

  process([channels]) {
    for (let frame = 0; frame < channels[0]?.length; frame++) {
      for (const samples of channels) this.block[this.filled++] = Math.max(-1, Math.min(1, samples[frame])) * 32767;
      if (this.filled >= this.block.length) {
        this.port.postMessage(this.block);
        this.filled = 0;
      }
    }
    return true;
  }
});
