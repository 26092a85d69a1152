// An audio worklet: posts the microphone's samples as 16-bit PCM.

const FRAME = 512;

registerProcessor("pcm", class extends AudioWorkletProcessor {
  samples = [];

  process([[input = []]]) {
    for (const sample of input) this.samples.push(Math.max(-1, Math.min(1, sample)) * 32767);
    if (this.samples.length >= FRAME) this.port.postMessage(Int16Array.from(this.samples.splice(0)));
    return true;
  }
});
