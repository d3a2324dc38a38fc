// Starts a fit, and follows a job to its end.

import { Problem, call, json } from "./api.js";

export const jobAddress = (id) => `#job=${id}`;

/** Fits a stored dataset, and goes to the result. Cancelling stops and removes the job. */
export async function fit(request, progress) {
  // This call is never aborted, since only its answer names the job to stop.
  const job = await json("POST", "v1/cluster?wait=1", { body: { ...request, include_rows: false } });
  try {
    await finished(job, progress);
  } catch (error) {
    if (progress.signal.aborted) await call("DELETE", `v1/jobs/${job.id}`);
    throw error;
  }
  location.hash = jobAddress(job.id);
}

/** The job with its result. Throws its error if it fails. */
export async function finished(job, { signal, say }) {
  while (!job.finished_at) {
    const { stage = "running", iteration } = job.progress;
    const step = `${stage[0].toUpperCase()}${stage.slice(1)}${iteration ? `, pass ${iteration}` : ""}…`;
    say(job.status === "queued" ? "Waiting for its turn…" : step);
    job = await json("GET", `v1/jobs/${job.id}?wait=0.5`, { signal });
  }
  signal.throwIfAborted();
  if (!job.result) throw new Problem(job.error ?? { detail: "This job was cancelled." });
  return job;
}

/** The dataset, or null if there is none or it has been deleted. */
export async function datasetOf(id) {
  try {
    return id && (await json("GET", `v1/datasets/${id}`));
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
