// All that the page says to Python goes through here. Trouble of any kind comes as an answer with a `failure`.
import { last } from "./shared.js";

/** Each answer is a line of JSON. */
async function* answers(path, body) {
  try {
    const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) return yield { failure: await response.text() };
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) yield JSON.parse(line);
    }
  } catch {
    yield { failure: "The playground has stopped. Run `nndsl play` again; `.nn` still downloads your text." };
  }
}

/** What `start_data.py` gives, and the `file` with its `name` and `text` if the page was opened on one. */
export const start = () => last(answers("start"));

/** The answers of a job of `jobs.py`, as they come. One that is stopped or overtaken ends with `dropped`. */
export const run = (job, request) => answers(`jobs/${job}`, request);

/** The last answer of a job. */
export const ask = (job, request) => last(run(job, request));

/** Ends the job `train`. */
export const stop = () => last(answers("stop", {}));

/** Writes the file that `start` gave, whose text the page last knew as `was`. */
export const save = (text, was) => last(answers("save", { text, was }));
