// Calls the public API, and asks for a key when the server wants one.

import { $ } from "./dom.js";

const ROOT = new URL("..", import.meta.url);
const KEY = `softmeans key for ${ROOT.pathname}`;

/** An RFC 9457 problem, as the API sends it. */
export class Problem extends Error {
  constructor({ detail, status, code, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }
}

/** The answer's `body`, as a Blob, and its `header`s. `body` is a FormData, or else sent as JSON. */
export async function call(method, path, options = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const request = await send(method, path, key, options);
    if (request.status === 401) {
      // Another call may have got a key meanwhile.
      if (key === sessionStorage.getItem(KEY)) await askForKey(key !== null);
    } else if (request.status >= 400) {
      throw await problemOf(request);
    } else {
      return { body: request.response, header: (name) => request.getResponseHeader(name) };
    }
  }
}

export async function json(method, path, options) {
  return JSON.parse(await (await call(method, path, options)).body.text());
}

export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  return form;
}

// Unlike fetch, this reports an upload's progress.
function send(method, path, key, { body, signal, onUpload }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, new URL(path, ROOT));
    request.responseType = "blob";
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    if (body && !(body instanceof FormData)) {
      request.setRequestHeader("Content-Type", "application/json");
      body = JSON.stringify(body);
    }
    request.upload.onprogress = (event) => onUpload?.(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onabort = () => reject(signal.reason);
    request.onerror = () => {
      const changed = body instanceof FormData ? " If the file has changed, choose it again." : "";
      reject(new Problem({ detail: `The server could not be reached.${changed}` }));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

async function problemOf(request) {
  if (request.getResponseHeader("Content-Type")?.startsWith("application/problem+json")) {
    return new Problem(JSON.parse(await request.response.text()));
  }
  const cause = request.status === 413 ? "found the file too large" : `answered ${request.status}`;
  return new Problem({ detail: `A proxy in front of the server ${cause}.` });
}

let asking = null;

function askForKey(wasRefused) {
  asking ??= new Promise((resolve, reject) => {
    const dialog = $("#key-dialog");
    let key = null;
    $("#key-refused").hidden = !wasRefused;
    dialog.onsubmit = () => (key = $("#key").value.trim());
    dialog.onclose = () => {
      asking = null;
      $("#key").value = "";
      if (!key) return reject(new Problem({ detail: "This server needs a key. Try again to enter one." }));
      sessionStorage.setItem(KEY, key);
      $("#forget").hidden = false;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

$("#forget").hidden = sessionStorage.getItem(KEY) === null;
$("#forget").onclick = () => {
  sessionStorage.removeItem(KEY);
  location.assign(ROOT);
};
