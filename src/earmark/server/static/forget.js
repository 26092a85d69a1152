// Forgetting: a dry run, a list of what would go, and only then the deed.
import { post } from "./api.js";
import { $, count, fill, h } from "./dom.js";
import { itemRow } from "./item.js";

const SHOWN = 30;

function confirmed(ids, items) {
  const dialog = $("confirm"), going = new Set(ids);
  const listed = items.filter((item) => going.has(item.id)).slice(0, SHOWN);
  const button = (selector, text, answer) => h(selector, { onclick: () => dialog.close(answer) }, text);
  const cancel = button("button", ids.length ? "Keep" : "Close", "no");
  fill(dialog, h("div.stack", {},
    h("h1", { id: "confirm-title" }, ids.length ? `Forget ${count(ids.length, "item")}?` : "Nothing to forget"),
    h("p.muted", {}, ids.length
      ? "The turns go, with all that was drawn from them. This cannot be undone."
      : "No stored turn matches."),
    listed.length > 0 && h("ul.items.scrolls", { tabindex: 0, "aria-label": "What would go" }, listed.map((item) => itemRow(item))),
    ids.length > listed.length && h("p.note", {}, `And ${count(ids.length - listed.length, "more item")}.`),
    h("div.row.spread", {}, cancel, ids.length > 0 && button("button.danger.primary", "Forget", "yes"))));
  dialog.returnValue = ""; // Escape leaves the last answer in place.
  dialog.showModal();
  cancel.focus();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue === "yes"); });
}

/** Resolves with the server's answer, or with null if nothing was confirmed. */
export async function forget(request, items, signal) {
  const { ids } = await post("forget", { ...request, dry_run: true }, signal);
  return (await confirmed(ids, items)) ? post("forget", request) : null;
}
