// The page's transport on a static site. It has the calls of the server's, and answers them from web workers.
import { last } from "./shared.js";
import { Lane, Pool } from "./worker_pool.js";

const { page, first, runtime } = await (await fetch("start.json", { cache: "no-cache" })).json();
const pool = new Pool(runtime);
// Proofs and training have workers of their own, so that an edit never waits for them.
const edits = new Lane(pool, true), lanes = { check: new Lane(pool), train: new Lane(pool) };
const laneOf = (job) => lanes[job] ?? edits, secondsOf = (job) => runtime.seconds[job] ?? runtime.seconds.view;
const messageOf = (job, request) => JSON.stringify({ ...request, job, seconds: secondsOf(job) });
let live = false;

document.documentElement.dataset.python = "starting";
edits.ready.then((ready) => {
  live = ready;
  document.documentElement.dataset.python = ready ? "live" : "failed";
  if (!ready) return;
  for (const job of ["view", "check"]) laneOf(job).warmUp(job, messageOf(job, { text: first.text }), secondsOf(job));
});

const isBlank = (value) => (typeof value === "object" ? Object.values(value ?? {}).every(isBlank) : value === undefined || value === false);

/** The first example, while nothing about it has been changed, was worked out when the site was built. */
function storedAnswers(job, { name, text, example, ...rest }) {
  return !live && name === first.name && text === first.text && isBlank(rest) && structuredClone(first.answers[job]);
}

export const start = async () => page;

export async function* run(job, request) {
  const stored = storedAnswers(job, request);
  if (stored) return yield* stored;
  const message = messageOf(job, request);
  if (new Blob([message]).size > runtime.mostBytes) {
    return yield { failure: `This is too large for the playground, which takes ${runtime.mostBytes.toLocaleString("en")} bytes.` };
  }
  const answers = new ReadableStream({
    start: (queue) => laneOf(job).add(job, message, secondsOf(job), (answer) => (answer ? queue.enqueue(answer) : queue.close())),
  }).getReader();
  for (let next; !(next = await answers.read()).done; ) yield next.value;
}

export const ask = (job, request) => last(run(job, request));

export async function stop() {
  lanes.train.stop();
  return { stopped: true };
}

export const save = async () => ({ failure: "A site has no file to write. `.nn` downloads your text." });
