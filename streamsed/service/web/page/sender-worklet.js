// Gathers the microphone's samples into blocks of 16-bit PCM.

const BLOCK_SECONDS = 0.08;

registerProcessor("sender", class extends AudioWorkletProcessor {
  block = new Int16Array(Math.round(BLOCK_SECONDS * sampleRate));
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.block[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.filled === this.block.length) {
        this.port.postMessage(this.block);
        this.filled = 0;
      }
    }
    return true;
  }
});
