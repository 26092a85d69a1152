// One item, as every view shows it.
import { clip, day, h } from "./dom.js";

const SHOWN_CHARACTERS = 280;

function tagsOf({ delivery, status, target }) {
  const { emotion, events, cues, sounds } = delivery ?? {};
  return [status === "past" && "past", target && `about ${target}`, emotion, events, cues, sounds].flat().filter(Boolean);
}

export const byline = (item) =>
  h("span.byline", {},
    h("span.kind", { "data-kind": item.kind }, item.kind),
    h("span", {}, [item.speaker ?? item.role, day(item.at)].join(" · ")),
    tagsOf(item).map((tag) => h("span.tag", {}, tag)));

/** A list entry. With `onOpen` it is a button. */
export function itemRow(item, onOpen) {
  const body = [h("span.text", { dir: "auto" }, clip(item.text, SHOWN_CHARACTERS)), byline(item)];
  return h("li", { "data-status": item.status },
    onOpen ? h("button.item", { onclick: () => onOpen(item) }, body) : h("div.item", {}, body));
}
