// What every part of the page needs: elements, numbers as text, and notices.

export const $ = (id) => document.getElementById(id);

/** Strings become text nodes, so nothing that a user wrote is ever read as markup. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

/** The compiler's sentences quote code between backticks. */
export const worded = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));

export const numeral = (value, digits = 3) => String(Number(value.toPrecision(digits))).replaceAll("-", "−");

/** The power of ten that cuts a range into at least this many steps. */
export const stepWithin = ([low, high], steps) => Number(`1e${Math.floor(Math.log10((high - low || 1) / steps))}`);

export const roundedTo = (value, step) => Number((Math.round(value / step) * step).toPrecision(14));

/** A field grows with its text, so that no exponent is ever cut off. */
export function fillField(field, text) {
  field.value = text;
  field.style.setProperty("--length", field.value.length);
}

export function notify(text) {
  $("notice-text").replaceChildren(...worded(text));
  $("notice").hidden = !text;
}

let tasks = 0;
export const isBusy = () => tasks > 0;

/** Marks the page as busy until the promise settles. */
export async function busyWith(promise) {
  document.body.ariaBusy = ++tasks > 0;
  try {
    return await promise;
  } finally {
    document.body.ariaBusy = --tasks > 0;
  }
}

// A click is lost if its element is replaced between the press and the release, as it would be in training.
const CLICK_MS = 100, postponed = new Map();
let pressed = null, releasing;

export function endPress() {
  clearTimeout(releasing);
  pressed = null;
  const actions = [...postponed.values()];
  postponed.clear();
  for (const action of actions) action();
}
addEventListener("pointerdown", (event) => {
  clearTimeout(releasing);
  pressed = event.target;
}, true);
addEventListener("click", endPress);
for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
  addEventListener(type, () => (releasing = setTimeout(endPress, CLICK_MS)), true);
}

/** Replaces an element's children, and keeps the keyboard on the one with the same `data-key`. */
export function refill(parent, children, then = () => {}) {
  if (pressed !== parent && parent.contains(pressed)) {
    return postponed.set(parent, () => refill(parent, children, then));
  }
  postponed.delete(parent);
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  then();
}

export function onPress(target, action) {
  target.addEventListener("keydown", (event) => {
    if ((event.key !== "Enter" && event.key !== " ") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  });
}

/** The last answer of a job. One that gave none was dropped. */
export async function last(stream) {
  let answer = { dropped: true };
  for await (answer of stream);
  return answer;
}
