// The source, with its errors in place, and the lists of problems and claims.
import { $, element, refill, worded } from "./shared.js";

const MOST_COLOURED = 60_000, LONGEST_WRAPPED = 200;
const LETTER = String.raw`[\p{L}\p{M}\d_₀-₉]`;
let words, pattern, drawn = [];

export function learnWords(given) {
  words = given;
  pattern = new RegExp(
    String.raw`(?<comment>#.*)|(?<string>"(?:[^"\\]|\\.)*")|(?<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\?)` +
      String.raw`|(?<keyword>(?:^\s*(?:${words.statements.join("|")})|(?<=:\s*)(?:${words.types.join("|")})` +
      String.raw`|when|within|in)(?!${LETTER}))|(?<function>${LETTER}+(?=\s*\())|${LETTER}+`,
    "gu",
  );
}

function lineElement(text, number, marks, plain) {
  const ranges = [...marks];
  for (const found of plain ? [] : text.matchAll(pattern)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    if (kind) ranges.push({ start: found.index, end: found.index + found[0].length, kind });
  }
  const cuts = [...new Set([0, text.length, ...ranges.flatMap((r) => [r.start, r.end])])].sort((a, b) => a - b);
  const line = element("div", { "data-line": number });
  for (let at = 1; at < cuts.length; at++) {
    const kinds = ranges.filter((r) => r.start < cuts[at] && r.end > cuts[at - 1]).map((r) => r.kind);
    line.append(element("span", { class: kinds.join(" ") }, text.slice(cuts[at - 1], cuts[at])));
  }
  const worst = marks.find((mark) => mark.title);
  if (worst) {
    // The message stands beside the line if there is room, and under it if not.
    const crowded = 8 * text.length + 7 * worst.title.length + 80 > $("editor").clientWidth;
    line.className = `${worst.severity} ${crowded ? "crowded" : ""}`;
    line.dataset.message = worst.title.replaceAll("`", "");
  }
  return line;
}

/** Only the lines that have changed are made again. */
export function colour(problems = [], moved = null) {
  const text = $("source").value, sheet = $("coloured"), lines = text.split("\n");
  const marks = problems.filter((p) => p.end > p.start).map((p) => ({ ...p, kind: `marked ${p.severity}` }));
  if (moved) marks.push({ start: moved[0], end: moved[1], kind: "moved" });
  // Long lines wrap, but the rows of a large matrix are better scrolled.
  $("sheet").classList.toggle("wide", lines.some((line) => line.length > LONGEST_WRAPPED));
  let start = 0;
  drawn = lines.map((line, at) => {
    const end = start + line.length;
    const own = marks
      .filter((mark) => mark.start <= end && mark.end > start)
      .map((mark) => ({ ...mark, start: Math.max(mark.start - start, 0), end: Math.min(mark.end, end) - start }));
    const key = line + JSON.stringify(own);
    if (key !== drawn[at]) {
      const made = lineElement(line, at + 1, own, text.length > MOST_COLOURED);
      if (at < drawn.length) sheet.children[at].replaceWith(made);
      else sheet.append(made);
    }
    start = end + 1;
    return key;
  });
  while (sheet.childElementCount > lines.length) sheet.lastChild.remove();
  $("source").scrollTo(0, 0);
}

function tag(label, place) {
  const select = () => {
    $("source").focus({ preventScroll: true });
    $("source").setSelectionRange(place.start, place.end);
    $("coloured").children[place.line - 1]?.scrollIntoView({ block: "nearest", inline: "start" });
    $("editor").scrollLeft = 0;
  };
  return element("button", { class: "tag", title: "Show it in the source", onclick: select }, label);
}

export function showProblems(problems, onFix) {
  const items = problems.map((problem) => {
    const label = problem.line ? `${problem.severity}, line ${problem.line}` : problem.severity;
    const body = element("div", {}, ...worded(problem.title), element("p", {}, ...worded(problem.hint ?? "")));
    const fix = problem.fix ? [element("button", { onclick: () => onFix(problem) }, "Fix")] : [];
    return element("li", { class: problem.severity }, tag(label, problem), body, ...fix);
  });
  refill($("problems"), items);
}

export function showClaims(claims, note) {
  const items = claims.map((claim) => {
    const body = element("div", {}, element("code", {}, claim.text), element("p", {}, ...worded(claim.how)));
    return element("li", { class: claim.status }, tag(claim.status, claim), body);
  });
  $("claims").classList.remove("stale");
  refill($("claims"), items.length ? items : [element("li", { class: "note" }, ...worded(note))]);
}
