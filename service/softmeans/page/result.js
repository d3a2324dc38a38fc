// A finished job: its report, its downloads, other counts, and scoring a file.

import { call, formOf, json } from "./api.js";
import { $, attempt, counted, element, reset, saveAs, showWarnings } from "./dom.js";
import { datasetOf, finished, fit } from "./jobs.js";
import { reopen } from "./setup.js";

// What a fit resolved for its own count, and another count must resolve afresh.
const OF_ONE_COUNT = ["fuzzifier", "restarts", "initial_centers", "attractors", "guidance", "dimensions", "embedding"];
const WITH_NAMES = "join=true&details=true";
const MOST_COUNTS = 4;

const frame = $("#report");
let job = null;
let dataset = null;
let report = null;

export function showResult(id) {
  for (const section of ["#save", "#recount", "#score"]) reset($(section));
  showWarnings($("#score-warnings"), []);
  $("#actions").hidden = $("#change").hidden = frame.hidden = true;
  $("#result-title").textContent = "Result";
  attempt($("#opening"), "Opening…", async (progress) => {
    job = await finished(await json("GET", `v1/jobs/${id}`, progress), progress);
    progress.say("Drawing the report…");
    [dataset, { body: report }] = await Promise.all([datasetOf(job.dataset), call("GET", `v1/jobs/${id}/report`, progress)]);
    const html = await report.text();
    progress.signal.throwIfAborted();
    const title = dataset?.name ?? "Result";
    $("#result-title").textContent = title;
    document.title = `${counted(job.result.sizes.length, "cluster")} · ${title} · softmeans`;
    $("#recount").hidden = $("#change").hidden = !dataset;
    $("#counts").replaceChildren(...otherCounts(job.result).map(countButton));
    $("#actions").hidden = false;
    display(html);
  });
}

// A new frame each time, since loading another page into one adds a step to the browser's history.
function display(html) {
  const fresh = element("iframe", { title: "Report", sandbox: "allow-same-origin", srcdoc: html });
  fresh.onload = () => {
    const root = fresh.contentDocument.documentElement;
    new ResizeObserver(() => (fresh.height = root.offsetHeight + 1)).observe(root);
  };
  frame.replaceChildren(fresh);
  frame.hidden = false;
}

/** The search's alternatives, and the neighbouring counts. */
function otherCounts({ sizes, selection }) {
  const counts = new Map((selection?.alternatives ?? []).map((each) => [each.clusters, each.sizes]));
  for (const near of [sizes.length + 1, sizes.length - 1, sizes.length + 2]) {
    if (near >= 2 && counts.size < MOST_COUNTS && !counts.has(near)) counts.set(near, null);
  }
  return [...counts].sort(([a], [b]) => a - b);
}

function countButton([clusters, sizes]) {
  const title = sizes ? `Clusters of about ${sizes.join(", ")} rows` : "";
  const properties = { type: "button", title, ariaLabel: `Try ${clusters} clusters` };
  return element("button", { ...properties, onclick: () => recount(clusters) }, String(clusters));
}

function recount(clusters) {
  const kept = Object.entries(job.result.parameters).filter(([name]) => !OF_ONE_COUNT.includes(name));
  const request = { ...Object.fromEntries(kept), dataset: job.dataset, algorithm: job.algorithm, clusters };
  // Clusters that stay keep their numbers and colors. Viewpoints keep their own.
  if (job.algorithm !== "viewpoints") request.align_with = job.id;
  attempt($("#recount"), "Starting…", (progress) => fit(request, progress));
}

const stem = (name) => name.replace(/(\.\w+)?(\.gz)?$/, "");

/** Saves rows in the given format, or as CSV if a sheet cannot hold them. */
async function saveRows(name, format, fetching) {
  try {
    return saveAs(`${name}.${format}`, await fetching(`format=${format}&${WITH_NAMES}`));
  } catch (error) {
    if (error.code !== "too_large_for_xlsx") throw error;
    return `Too large for a spreadsheet. ${await saveRows(name, "csv", fetching)}`;
  }
}

async function save(kind, progress) {
  const name = `${stem(dataset?.name ?? "softmeans")}-${job.result.sizes.length}-clusters`;
  const get = async (path) => (await call("GET", `v1/jobs/${job.id}/${path}`, progress)).body;
  if (kind === "report") return saveAs(`${name}.html`, report);
  if (kind === "model") return saveAs(`${name}-model.json`, await get("model"));
  return saveRows(name, kind, (query) => get(`memberships?${query}`));
}

function score(file, { signal, say }) {
  const body = formOf({ job: job.id, file });
  const onUpload = (share) => say(share < 1 ? "Sending the file…" : "Scoring…", share);
  showWarnings($("#score-warnings"), []);
  return saveRows(`${stem(file.name)}-scored`, "xlsx", async (query) => {
    const answer = await call("POST", `v1/predict?${query}`, { body, signal, onUpload });
    showWarnings($("#score-warnings"), JSON.parse(answer.header("Softmeans-Warnings") ?? "[]"));
    return answer.body;
  });
}

for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => attempt($("#save"), "Preparing…", (progress) => save(button.dataset.save, progress));
}

$("#score-file").onchange = ({ target }) => {
  const [picked] = target.files;
  target.value = "";
  if (picked) attempt($("#score"), "Sending the file…", (progress) => score(picked, progress));
};

$("#recount").onsubmit = (event) => {
  event.preventDefault();
  recount(event.target.elements.clusters.valueAsNumber);
};

$("#change").onclick = () => {
  const { parameters, columns } = job.result;
  const features = columns.filter((each) => each.used).map((each) => each.name);
  addEventListener("hashchange", () => reopen(dataset, { ...parameters, features }), { once: true });
  location.hash = "";
};
