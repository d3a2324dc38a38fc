// From a file to a fit: upload it, show how it was read, and run.

import { Problem, call, formOf, json } from "./api.js";
import { columnOptions, columnsTicked, controlOf, showColumns } from "./columns.js";
import { $, attempt, counted, filled, reset, showWarnings } from "./dom.js";
import { showHistory } from "./history.js";
import { fit } from "./jobs.js";

const [reading, fitting] = [$("#reading-form"), $("#fit")];
const PROMPT = [$("#file-name").textContent, $("#file-facts").textContent];

let file = null;
let dataset = null;
let draft = null; // A dataset that was uploaded here and never fitted. The next replaces it.

/** Opens a stored dataset, starting from a request's options. */
export function reopen(stored, options = {}) {
  if (stored.id === dataset?.id) return $("#columns-title").focus();
  reset($("#table"));
  choose(null);
  show(stored, options);
}

export function forget(datasetId) {
  if (datasetId !== dataset?.id) return;
  choose(null);
  show(null);
}

function choose(chosen) {
  file = chosen;
  reading.reset();
  Object.assign($("#reading"), { hidden: !file, open: false });
}

function show(shown, options) {
  dataset = shown;
  reset(fitting);
  $("#columns").hidden = fitting.hidden = !dataset;
  const facts = dataset && `${counted(dataset.rows, "row")} and ${counted(dataset.columns.length, "column")}. `;
  const name = dataset?.name ?? file?.name;
  $("#file-name").textContent = name ?? PROMPT[0];
  $("#file-facts").textContent = name ? `${facts ?? ""}Drop or browse for another file.` : PROMPT[1];
  $("#drop").classList.toggle("filled", Boolean(name));
  showWarnings($("#read-warnings"), dataset?.warnings.filter((each) => !each.column) ?? []);
  if (!dataset) return;
  fitting.reset();
  for (const select of fitting.querySelectorAll("select")) {
    select.value = options[select.name] ?? "";
    select.selectedIndex = Math.max(select.selectedIndex, 0);
  }
  showColumns(dataset, options);
  $("#columns-title").focus();
}

/** `picking` gives the file, if it is a new one. */
function upload(picking, options = {}) {
  const work = async ({ signal, say }) => {
    if (picking) choose(await picking());
    show(null);
    const onUpload = (share) => say(share < 1 ? "Sending the file…" : "Reading the file…", share);
    const body = formOf({ ...filled(reading), file });
    const [stored, replaced] = [await json("POST", "v1/datasets", { body, signal, onUpload }), draft];
    draft = stored.id;
    show(stored, options);
    // It may have been deleted already, and is listed below if it cannot be.
    if (replaced) await call("DELETE", `v1/datasets/${replaced}`).catch(() => {});
    showHistory();
  };
  return attempt($("#table"), "Sending the file…", work, (fault) => reading.elements[fault.field]);
}

$("#file").onchange = ({ target }) => {
  const [picked] = target.files;
  target.value = ""; // So that the same file can be picked again once it is mended.
  if (picked) upload(() => picked);
};

for (const button of document.querySelectorAll("[data-example]")) {
  const { example, exclude } = button.dataset;
  const picking = async () => new File([(await call("GET", `page/${example}`)).body], example);
  button.onclick = () => upload(picking, { exclude: exclude?.split(" ") });
}

// A file dropped anywhere is taken, or the browser would leave the page to show it.
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  const [dropped] = event.dataTransfer.files;
  if (event.type !== "drop" || !dropped) return;
  location.hash = "";
  upload(() => dropped);
};

reading.onsubmit = (event) => {
  event.preventDefault();
  upload(null, dataset ? columnOptions() : {});
};

fitting.onsubmit = (event) => {
  event.preventDefault();
  const { clusters, stability, ...choices } = filled(fitting);
  const request = { dataset: dataset.id, ...columnOptions(), ...choices };
  Object.assign(request, { clusters: Number(clusters) || "auto", stability: Boolean(stability) });
  const work = (progress) => {
    if (!columnsTicked()) throw new Problem({ detail: "Tick at least one column." });
    draft = null;
    return fit(request, progress);
  };
  attempt(fitting, "Starting…", work, ({ column, field }) => controlOf(column) ?? fitting.elements[field]);
};
