// The microphone, as frames of PCM.

const MAX_RATE = 48_000; // The stream's limit.
const CAUSES = {
  NotAllowedError: "The microphone was not allowed. Allow it in the address bar, or type instead.",
  NotFoundError: "No microphone was found. You can type instead.",
};

/** Nothing is recorded until `start`. It runs at the device's rate, as Firefox requires. */
export function microphone() {
  if (!navigator.mediaDevices) throw new Error("A browser gives the microphone only to HTTPS or localhost.");
  let audio = new AudioContext();
  if (audio.sampleRate > MAX_RATE) {
    audio.close();
    audio = new AudioContext({ sampleRate: MAX_RATE });
  }
  let media, stopped = false;

  function stop() {
    for (const track of media?.getTracks() ?? []) track.stop();
    if (!stopped) audio.close();
    stopped = true;
  }

  async function start(onFrame) {
    await audio.audioWorklet.addModule(new URL("pcm.js", import.meta.url));
    try {
      media = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
    } catch (error) {
      throw new Error(CAUSES[error.name] ?? `The microphone did not open: ${error.message}`);
    }
    if (stopped) return stop(); // While the browser was asking.
    const node = new AudioWorkletNode(audio, "pcm", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    node.port.onmessage = ({ data }) => onFrame(data);
    audio.createMediaStreamSource(media).connect(node);
  }

  return { rate: audio.sampleRate, start, stop };
}
