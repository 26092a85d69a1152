// Draws a graph's edges behind its nodes. The nodes are ordinary elements that CSS lays out,
// so labels never overlap, and the keyboard reaches them.
import { fill, h } from "./dom.js";

const observers = new WeakMap();

function curve({ from, to, arc }, frame) {
  const [a, b] = [from, to].map((node) => node.getBoundingClientRect());
  const [y1, y2] = [a, b].map((box) => box.top + box.height / 2 - frame.top);
  const x1 = a.right - frame.left;
  const x2 = (arc ? b.right : b.left) - frame.left;
  // A longer arc swings wider, so that arcs nest.
  const swing = Math.min(1.25, 0.25 + (1.6 * Math.abs(y2 - y1)) / frame.height);
  const bend = arc ? x1 + (frame.width - x1) * swing : (x1 + x2) / 2;
  return `M${x1},${y1} C${bend},${y1} ${bend},${y2} ${x2},${y2}`;
}

/** Fills `host` with `groups`, joined by `edges`: `{from, to, kind, arc}`. */
export function wire(host, groups, edges, footer) {
  const paths = edges.map(({ kind }) => h("path", { "data-edge": kind }));
  const graph = h("div.graph", {}, h("svg", { "aria-hidden": true }, paths), groups);
  const light = (node) => edges.forEach(({ from, to }, index) =>
    paths[index].classList.toggle("lit", node === from || node === to));
  for (const type of ["pointerover", "focusin"]) graph.addEventListener(type, ({ target }) => light(target.closest(".node")));
  for (const type of ["pointerleave", "focusout"]) graph.addEventListener(type, () => light(null));
  fill(host, graph, footer);

  observers.get(host)?.disconnect();
  observers.set(host, new ResizeObserver(() => {
    const frame = graph.getBoundingClientRect();
    if (frame.height) edges.forEach((edge, index) => paths[index].setAttribute("d", curve(edge, frame)));
  }));
  observers.get(host).observe(graph);
}
