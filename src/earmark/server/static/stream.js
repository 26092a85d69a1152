// Opens the stream. A key never enters a URL: a token for the one user does.
import { failure, post } from "./api.js";
import { key, newId } from "./state.js";

const TOKEN_S = 60; // It is needed only for the handshake.

/** Resolves at `ready`, with `send` for events and audio, and `close`. */
export async function openStream(options, { onEvent, onClose, signal }) {
  const url = new URL("v1/stream", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = new URLSearchParams({ ...options, session_id: newId("page"), matches: true });
  if (key.get()) {
    const { token } = await post("tokens", { user_id: options.user_id, ttl_s: TOKEN_S }, signal);
    url.searchParams.set("token", token);
  }
  signal.throwIfAborted();
  const socket = new WebSocket(url);
  const close = () => socket.close();
  signal.addEventListener("abort", close);
  const send = (frame) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(ArrayBuffer.isView(frame) ? frame : JSON.stringify(frame));
  };
  return new Promise((resolve, reject) => {
    let ready = false;
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (ready) return onEvent(event);
      ready = event.type === "ready";
      return ready ? resolve({ send, close }) : reject(failure(event.code, event.message));
    };
    socket.onclose = () => {
      signal.removeEventListener("abort", close);
      if (signal.aborted) return reject(signal.reason);
      if (ready) return onClose();
      // A browser does not tell a page why a handshake was refused.
      const why = options.transcribe === "server" ? "lack the audio extra, or be busy" : "be down or busy";
      return reject(failure("unavailable", `The stream did not open. The server may ${why}.`));
    };
  });
}
