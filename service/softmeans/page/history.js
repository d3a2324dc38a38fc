// Earlier work: the stored files, each with its jobs.

import { call, json } from "./api.js";
import { $, attempt, counted, element } from "./dom.js";
import { datasetOf, jobAddress } from "./jobs.js";
import { forget, reopen } from "./setup.js";

const PAGE = 20;

const section = $("#history");
const when = ({ created_at }) =>
  new Date(created_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const headlines = new Map(); // By job. A result never changes.
let pages = 1;

async function listed(path, most, progress) {
  const items = [];
  let next = null;
  do {
    const page = await json("GET", `${path}?limit=${PAGE}${next ? `&after=${next}` : ""}`, progress);
    items.push(...page.items);
    next = page.next;
  } while (next && items.length < most);
  return { items, next };
}

export function showHistory() {
  return attempt(section, "Loading…", async (progress) => {
    const listing = ["v1/jobs", "v1/datasets"].map((path) => listed(path, pages * PAGE, progress));
    const [jobs, datasets] = await Promise.all(listing).catch((error) => {
      section.hidden &&= progress.signal.aborted;
      throw error;
    });
    const files = new Map(datasets.items.map((each) => [each.id, each]));
    for (const { dataset } of jobs.items) {
      if (!files.has(dataset)) files.set(dataset, await datasetOf(dataset));
    }
    // Newest first, by a file's latest job. Jobs whose file is not stored are grouped under null.
    const groups = new Map();
    for (const item of [...jobs.items, ...datasets.items].sort((a, b) => b.id.localeCompare(a.id))) {
      const file = files.get(item.status ? item.dataset : item.id);
      groups.set(file, [...(groups.get(file) ?? []), ...(item.status ? [item] : [])]);
    }
    progress.signal.throwIfAborted();
    $("#history-list").replaceChildren(...[...groups].map(fileEntry));
    $("#older").hidden = !jobs.next && !datasets.next;
    section.hidden = !groups.size;
    filter();
  });
}

function fileEntry([file, jobs]) {
  const title = element("span", {}, element("b", {}, file?.name ?? "Without a stored file"));
  const head = element("div", { className: "entry" }, title);
  if (file) {
    title.append(element("span", { className: "muted" }, `${counted(file.rows, "row")}, ${when(file)}`));
    const use = element("button", { className: "link", ariaLabel: `Use ${file.name}`, onclick: () => reopen(file) }, "Use");
    head.append(element("span", {}, use, deleteButton(`${file.name} and its jobs`, () => deleteFile(file))));
  }
  return element("li", {}, head, element("ul", {}, ...jobs.map(jobEntry)));
}

// A job keeps the rows of its file, so they are gone only when its jobs are.
async function deleteFile(file) {
  const { items } = await listed("v1/jobs", Infinity);
  for (const job of items.filter((each) => each.dataset === file.id)) await call("DELETE", `v1/jobs/${job.id}`);
  await call("DELETE", `v1/datasets/${file.id}`);
  forget(file.id);
}

function jobEntry(job) {
  const succeeded = job.status === "succeeded";
  const link = element("a", { href: jobAddress(job.id) }, succeeded ? "Result" : `Job ${job.status}`);
  if (succeeded) headline(job.id).then((text) => link.replaceChildren(text), () => headlines.delete(job.id));
  const facts = element("span", { className: "muted" }, `${job.algorithm}, ${when(job)}`);
  const removal = deleteButton(`the job of ${when(job)}`, () => call("DELETE", `v1/jobs/${job.id}`));
  return element("li", { className: "entry" }, element("span", {}, link, facts), removal);
}

function headline(id) {
  const of = ({ result: { sizes, columns } }) =>
    `${counted(sizes.length, "cluster")} from ${counted(columns.filter((each) => each.used).length, "column")}`;
  if (!headlines.has(id)) headlines.set(id, json("GET", `v1/jobs/${id}`).then(of));
  return headlines.get(id);
}

function deleteButton(what, deleting) {
  const onclick = () => {
    if (!confirm(`Delete ${what} from the server? This cannot be undone.`)) return;
    attempt(section, "Deleting…", async () => {
      await deleting();
      await showHistory();
      $(section.hidden ? "#setup h1" : "#history-title").focus();
    });
  };
  return element("button", { className: "link", ariaLabel: `Delete ${what}`, onclick }, "Delete");
}

function filter() {
  const wanted = $("#history-filter").value.toLowerCase();
  for (const entry of $("#history-list").children) entry.hidden = !entry.textContent.toLowerCase().includes(wanted);
}

$("#history-filter").oninput = filter;
$("#older").onclick = () => {
  pages += 1;
  showHistory();
};
