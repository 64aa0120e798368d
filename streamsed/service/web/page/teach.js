// The dialog that teaches a stream a new sound, from what it has just heard or from clips of the history.

import { request, streamPath, withQuery } from "./api.js";
import { find, make, spoken, write } from "./dom.js";
import { beginning } from "./row.js";

const CLIPS = 30, TEACHING_MS = 120000;
const dialog = find("#teach"), form = find("form", dialog), fields = form.elements;
let stream;

export async function openTeach(name, filter) {
  stream = name;
  write(dialog, { ".where": name, ".error": "", ".outcome": "" });
  find(".clips", dialog).replaceChildren();
  dialog.showModal();
  const path = withQuery("history", { ...filter.query, stream, latest: 1, limit: CLIPS });
  const { messages, clips } = await request(path).catch(() => ({ messages: [] }));
  const items = messages.filter(({ id }) => clips[id]).map((event) => make("li", {},
    make("label", {}, make("input", { type: "checkbox", value: event.id }),
      `${spoken(event.label)}, ${beginning(event).toLocaleString()}`),
    make("audio", { src: clips[event.id], controls: true, preload: "none" })));
  find(".clips", dialog).replaceChildren(...items);
  find("details", dialog).hidden = !items.length;
}

fields.cancel.onclick = () => dialog.close();
dialog.onclose = () => find(".clips", dialog).replaceChildren();

form.onsubmit = async (event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  const clips = [...form.querySelectorAll(".clips :checked")].map((box) => box.value);
  const from = event.submitter === fields.fromClips ? { clips } : { seconds: +fields.seconds.value };
  if (from.clips && !clips.length) return write(dialog, { ".error": "Tick the clips that hold the sound." });
  write(dialog, { ".error": "", ".outcome": "Learning…" });
  form.ariaBusy = true;
  try {
    const body = { label: fields.label.value.trim(), ...from };
    const taught = await request(`${streamPath(stream)}/sounds`, { method: "POST", body, waitMs: TEACHING_MS });
    write(dialog, { ".outcome": `It now listens for ${spoken(taught.label)}. ${taught.detail}` });
  } catch (error) {
    write(dialog, { ".error": error.message, ".outcome": "" });
  }
  form.ariaBusy = false;
};
