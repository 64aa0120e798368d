// Gives verdicts, and lists all that were given. The list outlives the events, and says which no longer apply.

import { request } from "./api.js";
import { counted, find, make, showError, spoken, toast, write } from "./dom.js";

const section = find("#verdicts");

function outcome({ verdict, label, stream, applies, detail }) {
  if (!verdict) return "The verdict is undone.";
  if (!applies) return `Marked ${verdict}. That changes no later event, as ${detail}.`;
  return `Sounds like this ${verdict === "wrong" ? "no longer raise" : "will go on raising"} ${spoken(label)} on ${stream}.`;
}

/** Gives the server's answer, or nothing if it failed. */
export async function giveVerdict(id, verdict) {
  const given = await request(`history/${id}/verdict`, { method: "PUT", body: { verdict } }).catch(showError);
  if (given) toast(outcome(given));
  return given;
}

function item({ id, verdict, label, stream, time, applies, detail }) {
  const text = `${spoken(label)} on ${stream}, ${new Date(time).toLocaleString()}`;
  const onclick = () => giveVerdict(id, null).then(() => find("summary", section).focus());
  return make("li", {},
    make("span", {}, make("b", {}, verdict === "wrong" ? "Wrong: " : "Right: "), make("a", { href: `?event=${id}` }, text),
      applies ? "" : make("span", { className: "stale" }, `Does not apply: ${detail}`)),
    make("button", { onclick, className: "writes", ariaLabel: `Undo: ${text}` }, "Undo"));
}

export async function loadVerdicts() {
  const { verdicts } = await request("verdicts").catch(() => ({}));
  if (!verdicts) return;
  const stale = verdicts.filter(({ applies }) => !applies).length;
  write(section, { ".count": counted(verdicts.length, "verdict"), "summary .stale": stale ? `${stale} with no effect now` : "" });
  find("ul", section).replaceChildren(...verdicts.map(item));
}

find(".export", section).onclick = async (event) => {
  event.preventDefault();
  // Fetched first, so that a refusal is shown and not saved as the file.
  const response = await fetch(event.target.href).catch(() => null);
  if (!response?.ok) return toast(response ? await response.text() : "streamsed cannot be reached", true);
  const href = URL.createObjectURL(await response.blob());
  make("a", { href, download: "verdicts.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
};
