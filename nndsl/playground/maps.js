// Paints the heat maps, or the curves of a network with one input. The values come ready from the server.
import { $, element, numeral, refill, worded } from "./shared.js";

const PALETTES = {
  light: [[245, 166, 78], [244, 244, 242], [58, 141, 205]],
  dark: [[196, 116, 42], [36, 44, 54], [44, 124, 190]],
};
const MARGIN = { left: 46, right: 50, top: 20, bottom: 32 };
let last, frame;

export function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

/** `share` runs from 0 to 1, with the boundary at a half. */
function shade(share) {
  const [low, middle, high] = PALETTES[isDark() ? "dark" : "light"];
  const end = share < 0.5 ? low : high, part = Math.min(Math.abs(2 * share - 1), 1);
  return middle.map((channel, at) => Math.round(channel + (end[at] - channel) * part));
}

function bitmap(packed, colours) {
  const shades = atob(packed), side = Math.sqrt(shades.length);
  const image = new ImageData(side, side), pixels = new Uint32Array(image.data.buffer);
  for (let at = 0; at < shades.length; at++) {
    pixels[(side - 1 - Math.floor(at / side)) * side + (at % side)] = colours[shades.charCodeAt(at)];
  }
  const canvas = element("canvas", { width: side, height: side });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function curve(pen, shares, [x, y, width, height], thickness) {
  pen.beginPath();
  shares.forEach((share, at) => pen.lineTo(x + (width * at) / (shares.length - 1), y + height * (1 - share)));
  Object.assign(pen, { strokeStyle: `rgb(${PALETTES.light[2]})`, lineWidth: thickness, lineJoin: "round" });
  pen.stroke();
}

function thumbnail(map, colours) {
  if (!map.curve) return bitmap(map.small, colours);
  const canvas = element("canvas", { width: 124, height: 124 });
  curve(canvas.getContext("2d"), map.curve, [0, 12, 124, 100], 4);
  return canvas;
}

/** Round numbers for the ticks of an axis. */
function axisTicks([low, high]) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 2));
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((size) => (high - low) / size <= 6);
  // The slack keeps a tick at the very end of the axis: in floats, 0.7 / 0.1 is just under 7.
  const first = Math.ceil(low / step - 1e-9), count = Math.min(Math.floor(high / step + 1e-9) - first + 1, 10);
  return Array.from({ length: count || 0 }, (_, at) => (first + at) * step);
}

function paintLarge({ maps, chosen, axes, ranges, points }, inputs, colours) {
  const canvas = $("map"), map = maps[chosen], pen = canvas.getContext("2d");
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  if (!width) return;
  canvas.setAttribute("aria-label", `${map.name} over ${axes.join(" and ")}`);
  pen.scale(devicePixelRatio, devicePixelRatio);
  const ink = getComputedStyle(canvas).color, muted = getComputedStyle($("maps-title")).color;
  const box = [MARGIN.left, MARGIN.top, width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const [left, top, wide, tall] = box, upwards = ranges[1] ?? map.scale;
  const share = (value, [low, high]) => (value - low) / (high - low);
  const place = (x, y) => [left + wide * share(x, ranges[0]), top + tall * (1 - share(y, upwards))];
  const write = (text, x, y, textAlign, fillStyle = muted) => {
    Object.assign(pen, { textAlign, fillStyle, textBaseline: "middle", font: "11px system-ui, sans-serif" });
    pen.fillText(text, x, y);
  };
  const dot = ([x, y], radius, fillStyle, strokeStyle, lineWidth) => {
    Object.assign(pen, { fillStyle, strokeStyle, lineWidth }).beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  };
  frame = { box, axes, ranges };

  if (!map.curve) {
    pen.drawImage(bitmap(map.large, colours), ...box);
    const scale = pen.createLinearGradient(0, top + tall, 0, top);
    for (const stop of [0, 0.5, 1]) scale.addColorStop(stop, `rgb(${shade(stop)})`);
    pen.fillStyle = scale;
    pen.fillRect(left + wide + 6, top, 6, tall);
    map.scale.forEach((end, at) => write(numeral(end, 2), left + wide + 15, at ? top + 5 : top + tall - 5, "left"));
    pen.save();
    pen.rotate(-Math.PI / 2);
    write(axes[1], -top - tall / 2, 13, "center", ink);
    pen.restore();
  }
  const grid = (...line) => Object.assign(pen, { fillStyle: "#8888882e" }).fillRect(...line);
  for (const x of axisTicks(ranges[0])) {
    grid(place(x, 0)[0] - 0.5, top, 1, tall);
    write(numeral(x), place(x, 0)[0], top + tall + 11, "center");
  }
  for (const y of axisTicks(upwards)) {
    grid(left, place(0, y)[1] - 0.5, wide, 1);
    write(numeral(y), left - 6, place(0, y)[1], "right");
  }
  write(axes[0], left + wide / 2, top + tall + 25, "center", ink);
  write(map.name + (points.length ? " (dots: the table)" : ""), left + wide / 2, top - 12, "center", ink);
  if (map.curve) curve(pen, map.curve, box, 2.5);
  for (const point of points) {
    dot(place(...point), 5.5, `rgb(${shade(map.curve ? 1 : share(point[2], map.scale))})`, ink, 1.5);
  }
  const [x, y] = axes.map((name) => inputs.find((input) => input.name === name)?.value);
  if (map.curve) Object.assign(pen, { fillStyle: muted }).fillRect(place(x, 0)[0] - 0.5, top, 1, tall);
  else dot(place(x, y), 10, "transparent", ink, 2);
}

export function showMaps(found, inputs, actions) {
  last = [found, inputs, actions];
  $("maps-card").hidden = !found.maps && !found.note;
  $("maps").hidden = !found.maps;
  $("maps-note").hidden = !found.note;
  $("maps-note").replaceChildren(...worded(found.note ?? ""));
  $("axes").hidden = !(found.choices?.length > 2);
  if (!found.maps) return;
  $("maps-title").textContent = found.axes.length > 1 ? "Heat maps" : "Curves";
  const bytes = Array.from({ length: 256 }, (_, at) => [...shade(at / 255), 255]).flat();
  const colours = new Uint32Array(new Uint8Array(bytes).buffer);
  const buttons = found.maps.map((map, at) => {
    const attributes = { "aria-pressed": at === found.chosen, "data-key": map.name, title: map.name };
    return element("button", { ...attributes, onclick: () => actions.choose(map.name) }, thumbnail(map, colours), map.name);
  });
  refill($("thumbnails"), buttons);
  [$("across"), $("up")].forEach((select, at) => {
    select.replaceChildren(...found.choices.map((name) => element("option", {}, name)));
    select.value = found.axes[at];
    select.onchange = () => {
      const axes = found.axes.with(at, select.value);
      actions.turnTo(axes[0] === axes[1] ? found.axes.toReversed() : axes);
    };
  });
  paintLarge(found, inputs, colours);
}

export const repaintMaps = () => last && showMaps(...last);
new ResizeObserver(repaintMaps).observe($("results"));
matchMedia("(prefers-color-scheme: dark)").onchange = repaintMaps;

// Pointing at the map moves the inputs there.
$("map").onpointerdown = $("map").onpointermove = (event) => {
  if (event.buttons !== 1 || !frame) return;
  const [left, top, wide, tall] = frame.box, [, inputs, actions] = last;
  const shares = [(event.offsetX - left) / wide, 1 - (event.offsetY - top) / tall];
  const values = frame.axes.map((name, at) => {
    const [low, high] = frame.ranges[at], value = low + (high - low) * Math.min(Math.max(shares[at], 0), 1);
    const levels = inputs.find((input) => input.name === name)?.levels;
    return [name, levels ? levels[value > (low + high) / 2 ? 1 : 0] : Number(value.toPrecision(3))];
  });
  actions.set(Object.fromEntries(values));
};
