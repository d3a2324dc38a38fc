// Builds elements, and shows work in progress and its errors. Text only ever enters as text.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A message of the API, in which options stand between backticks. */
export const worded = (message) => message.split(/`([^`]*)`/).map((part, at) => (at % 2 ? option(part) : part));

/** If the page has a control for the option, its label, which leads to it. */
function option(name) {
  const control = $(`#setup [name="${CSS.escape(name)}"]`);
  if (name === "column_types") return "the list of columns";
  if (!control || control.closest("[hidden]")) return element("code", {}, name);
  const label = control.labels[0].firstChild.textContent.trim();
  return element("button", { type: "button", className: "link", onclick: () => reveal(control) }, label);
}

function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

export function showWarnings(list, warnings) {
  list.replaceChildren(...warnings.map((each) => element("li", {}, ...worded(each.message))));
}

/** The fields of a form that are filled in. */
export const filled = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value));

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Saved ${name}.`;
}

const running = new Map();

/** Cancels the work under way in a section, and clears what it last said. */
export function reset(section) {
  running.get(section)?.abort();
  running.delete(section);
  $(".status", section).replaceChildren();
}

/**
 * Runs `work({signal, say})` with its progress and a Cancel button in the section's status line,
 * and then shows the text that it returns. An error goes beside the control that `blame` finds.
 */
export async function attempt(section, label, work, blame = () => null) {
  reset(section);
  clearErrors();
  const control = new AbortController();
  running.set(section, control);
  const [status, origin] = [$(".status", section), document.activeElement];
  const [bar, text] = [element("progress", { ariaLabel: "Progress" }), element("span", {}, label)];
  const cancel = element("button", { type: "button", className: "link" }, "Cancel");
  cancel.onclick = () => {
    control.abort();
    origin.focus();
  };
  const say = (words, share) => {
    if (text.textContent !== words) text.textContent = words;
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
  };
  // Most work is over before anyone could read this.
  const shown = setTimeout(() => isLatest() && status.append(bar, text, cancel), 150);
  const isLatest = () => running.get(section) === control;
  let [outcome, failure] = [null, null];
  try {
    outcome = await work({ signal: control.signal, say });
  } catch (error) {
    if (control.signal.aborted) outcome = "Cancelled.";
    else failure = error;
  }
  clearTimeout(shown);
  if (!isLatest()) return;
  running.delete(section);
  status.replaceChildren(outcome ?? "");
  if (failure) showError(failure, status, blame);
}

function showError(error, status, blame) {
  const message = element("p", { id: "error", className: "error", role: "alert" }, ...worded(error.message));
  const control = error.errors?.map(blame).find(Boolean);
  if (!control) return status.append(message);
  control.closest("li, label").append(message);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", message.id);
  reveal(control);
  message.scrollIntoView({ block: "center" });
}

function clearErrors() {
  for (const message of document.querySelectorAll("[id=error]")) message.remove();
  for (const control of document.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

for (const status of document.querySelectorAll(".status")) status.role = "status";
