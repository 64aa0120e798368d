// The dialog that changes one label of one stream: its threshold, whether it is muted, and its rule.

import { request, streamPath, withQuery } from "./api.js";
import { counted, find, setOptions, spoken, write } from "./dom.js";

const NEVER_HELD_BACK = "smoke_alarm", PREVIEW_MS = 150;
const dialog = find("#adjust"), form = find("form", dialog), fields = form.elements;
let stream, input, previewTimer, shownRule;

const list = (text) => text.split(",").map((each) => each.trim()).filter(Boolean);
const readRule = () => ({
  min_level_dbfs: fields.level.value === "" ? null : fields.level.valueAsNumber,
  quiet_hours: list(fields.hours.value),
  not_while: list(fields.masking.value),
});

export function openAdjust(name, itsInput, label) {
  [stream, input] = [name, itsInput];
  write(dialog, { ".where": name });
  setOptions(fields.label, Object.keys(input.thresholds).sort(), spoken);
  if (label) fields.label.value = label;
  showLabel();
  dialog.showModal();
}

function showLabel() {
  const label = fields.label.value, rule = input.rules[label] ?? {};
  fields.threshold.value = fields.slider.value = input.thresholds[label];
  fields.muted.checked = input.muted.includes(label);
  fields.level.value = rule.min_level_dbfs ?? "";
  fields.hours.value = rule.quiet_hours?.join(", ") ?? "";
  fields.masking.value = rule.not_while?.join(", ") ?? "";
  fields.holding.disabled = label === NEVER_HELD_BACK;
  shownRule = JSON.stringify(readRule());
  write(dialog, { ".error": "" });
  preview();
}

function preview() {
  clearTimeout(previewTimer);
  const timer = (previewTimer = setTimeout(async () => {
    const label = fields.label.value, threshold = fields.threshold.valueAsNumber;
    const text = await request(withQuery("preview", { stream, label, threshold })).then((counts) => {
      const events = counted(counts.events, "event"), right = counts.dropped_right;
      if (threshold < input.thresholds[label]) return `Lower finds more than the last week's ${events}, and more false alarms.`;
      return `It would have dropped ${counts.dropped} of the last week's ${events}${right ? `, ${right} marked right` : ""}.`;
    }, (error) => error.message);
    if (timer === previewTimer) write(dialog, { ".preview": text });
  }, PREVIEW_MS));
}

fields.label.onchange = showLabel;
fields.slider.oninput = fields.threshold.oninput = ({ target }) => {
  (target === fields.slider ? fields.threshold : fields.slider).value = target.value;
  preview();
};
fields.cancel.onclick = () => dialog.close();

form.onsubmit = (event) => {
  event.preventDefault();
  const label = fields.label.value, threshold = fields.threshold.valueAsNumber, body = {};
  if (threshold !== input.thresholds[label]) body.thresholds = { [label]: threshold };
  if (fields.muted.checked !== input.muted.includes(label)) {
    body.muted = fields.muted.checked ? [...input.muted, label] : input.muted.filter((other) => other !== label);
  }
  if (JSON.stringify(readRule()) !== shownRule) body.rules = { [label]: readRule() };
  request(streamPath(stream), { method: "PATCH", body })
    .then(() => dialog.close(), (error) => write(dialog, { ".error": error.message }));
};
