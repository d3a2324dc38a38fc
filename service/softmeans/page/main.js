// Shows the view that the address names: a job's result, or else the form and earlier work.

import { $, reset } from "./dom.js";
import { showHistory } from "./history.js";
import { showResult } from "./result.js";

function route(event) {
  const id = location.hash.match(/^#job=(\w+)$/)?.[1];
  $("#setup").hidden = Boolean(id);
  $("#result").hidden = !id;
  document.title = "softmeans";
  if (event) $("main:not([hidden]) h1").focus();
  if (id) return showResult(id);
  reset($("#opening"));
  showHistory();
}

addEventListener("hashchange", route);
route();
