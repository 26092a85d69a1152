// The shell: which view is open, for which user, and the gate of a server with keys.
import { $ } from "./dom.js";
import { showLatency } from "./latency.js";
import { showMemory } from "./memory.js";
import { SAMPLE_USER, loadSample } from "./sample.js";
import { clearProblem, handler, key, report, user } from "./state.js";
import { showTry } from "./try.js";

// Each takes a signal, which aborts when the view is left.
const VIEWS = { latency: showLatency, try: showTry, memory: showMemory };
let visit;

function leave() {
  visit?.abort();
  clearProblem();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const part of document.querySelectorAll("main > section, #gate, #user-form, #lock")) part.hidden = true;
}

function open() {
  leave();
  const name = Object.keys(VIEWS).find((each) => location.hash === `#${each}`) ?? "latency";
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${name}` ? "page" : "false");
  }
  if (!user.get()) user.set(SAMPLE_USER);
  $("user").value = user.get();
  $("user-form").hidden = name === "latency";
  $("lock").hidden = !key.get();
  $(`view-${name}`).hidden = false;
  visit = new AbortController();
  VIEWS[name](visit.signal).catch(report);
}

addEventListener("unauthorized", ({ detail }) => {
  if (!$("gate").hidden) return;
  leave();
  $("refusal").textContent = key.get() ? `Refused: ${detail}.` : "";
  key.set(null);
  $("gate").hidden = false;
  $("key").focus();
});

$("gate").onsubmit = handler(() => {
  key.set($("key").value.trim());
  $("key").value = "";
  open();
});

$("lock").onclick = () => {
  key.set(null);
  user.set(null);
  location.reload(); // Nothing that the key showed stays in the document.
};

$("user-form").onsubmit = handler(() => {
  user.set($("user").value);
  open();
});

$("load-sample").onclick = handler(async ({ target }) => {
  const label = target.textContent;
  Object.assign(target, { disabled: true, textContent: "Learning about Noor…" });
  try {
    await loadSample();
  } finally {
    Object.assign(target, { disabled: false, textContent: label });
  }
  user.set(SAMPLE_USER);
  open();
});

$("retry").onclick = open;
addEventListener("hashchange", open);
open();
