// One item's history and sources, in a dialog.
import { $, count, day, fill, h } from "./dom.js";
import { byline, itemRow } from "./item.js";

const SHOWN = 50;
const sourceKey = ({ session_id, turn_id }) => JSON.stringify([session_id, turn_id]);

function history(item, turns) {
  const said = turns.toSorted((a, b) => new Date(a.at) - new Date(b.at));
  const steps = [
    item.valid_from && [item.valid_from, "Began or happened"],
    said[0] && [said[0].at, "Said"],
    said[1] && [said.at(-1).at, `Last said, of ${count(said.length, "source")}`],
    item.valid_until && [item.valid_until, item.status === "past" ? "Replaced or ended" : "Ends"],
  ].filter(Boolean).sort(([a], [b]) => a.slice(0, 10).localeCompare(b.slice(0, 10)));
  return h("ol.history", {},
    steps.map(([when, what]) => h("li", {}, h("time", {}, day(when)), what)),
    h("li", {}, h("time", {}, "Now"), item.status === "past" ? "No longer holds" : "Current"));
}

export function showDetail(item, items, onForget) {
  const keys = new Set(item.sources.map(sourceKey));
  const related = items.filter((other) => other.sources.some((source) => keys.has(sourceKey(source))));
  const turns = related.filter((other) => other.kind === "turn");
  const isTurn = item.kind === "turn";
  const others = isTurn ? related.filter((other) => other.kind !== "turn") : turns;
  const open = (other) => showDetail(other, items, onForget);
  const [{ session_id, turn_id }] = item.sources;
  const close = h("button", { onclick: () => $("detail").close() }, "Close");
  fill($("detail"), h("div.stack", {},
    h("div", {}, h("p.statement", { id: "detail-text", dir: "auto" }, item.text), byline(item)),
    h("section", {}, h("h2", {}, "History"), history(item, turns)),
    h("section", {}, h("h2", {}, isTurn ? "Drawn from this turn" : "Sources"),
      h("ul.items", { "data-empty": "Nothing." }, others.slice(0, SHOWN).map((other) => itemRow(other, open))),
      others.length > SHOWN && h("p.note", {}, `And ${others.length - SHOWN} more.`),
      h("p.note", {}, `${isTurn ? "Session" : "Best source: session"} ${session_id}, turn ${turn_id}`)),
    h("div.row.spread", {}, h("button.danger", { onclick: () => onForget(item) }, "Forget this"), close)));
  if (!$("detail").open) $("detail").showModal();
  close.focus({ preventScroll: true });
}
