// The list of columns: how each was read, and the options that a user's changes come to.

import { $, counted, element, worded } from "./dom.js";

const MOST_SHOWN = 60;
const FEWEST_TO_FILTER = 13;

// What a column can be read as, and its entry in `column_types`.
const READINGS = {
  number: "number",
  "number, on a log scale": "number",
  "number, never on a log scale": "number",
  category: "category",
  "ordered levels": [],
  date: "date",
  "time of day": "time",
  "tick box": "flag",
  "list of tags": "tags",
  vector: "vector",
  "hour of the day": { period: 24 },
  "day of the week": { period: 7 },
  "month of the year": { period: 12 },
  "angle in degrees": { period: 360 },
  "row name": "id",
  "row weight": null,
};
const TRANSFORMS = { "number, on a log scale": "log", "number, never on a log scale": "none" };
const NEVER_USED = ["row name", "row weight"];
const TYPE_NAMES = { id: "row name", flag: "tick box", tags: "list of tags", fuzzy: "range", ordered: "rating", time: "time of day" };

let columns = []; // Each is a column's report, with the user's `ticked`, `reading` and `levels`.

/** `options` are those of a request, to start from. */
export function showColumns(dataset, options) {
  const declared = new Map(Object.entries(options.column_types ?? {}));
  const transforms = new Map(Object.entries(options.transforms ?? {}));
  const [excluded, features] = [new Set(options.exclude), options.features && new Set(options.features)];
  columns = dataset.columns.map((column) => {
    const type = declared.get(column.name);
    const reading =
      (column.name === options.weight_column && "row weight") ||
      (Array.isArray(type) && "ordered levels") ||
      keyOf(TRANSFORMS, transforms.get(column.name)) ||
      keyOf(READINGS, type);
    const isUsual = reading ? !NEVER_USED.includes(reading) : column.used;
    return {
      ...column,
      reading,
      levels: Array.isArray(type) ? type.join("\n") : "",
      ticked: features?.has(column.name) ?? (!excluded.has(column.name) && isUsual),
      doubts: dataset.warnings.filter((each) => each.column === column.name && !column.note),
    };
  });
  $("#column-filter").value = "";
  $("#column-tools").hidden = columns.length < FEWEST_TO_FILTER;
  render();
}

const keyOf = (entries, value) =>
  Object.keys(entries).find((key) => JSON.stringify(entries[key]) === JSON.stringify(value)) ?? "";

export function columnOptions() {
  const names = (test) => columns.filter(test).map((column) => column.name);
  const byName = (valueOf) =>
    Object.fromEntries(columns.map((each) => [each.name, valueOf(each)]).filter(([, value]) => value));
  const options = {
    exclude: names((each) => !each.ticked && (each.used || each.reading) && !NEVER_USED.includes(each.reading)),
    column_types: byName(({ reading, levels }) =>
      reading === "ordered levels" ? levels.trim().split(/\s*\n\s*/) : READINGS[reading],
    ),
    transforms: byName((each) => each.ticked && TRANSFORMS[each.reading]),
    weight_column: names((each) => each.reading === "row weight")[0],
  };
  // Nothing but `features` brings in a column that was left out, as it was read.
  if (columns.some((each) => each.ticked && !each.used && !each.reading)) {
    options.features = names((each) => each.ticked);
  }
  return options;
}

export const columnsTicked = () => columns.filter((each) => each.ticked).length;

/** The control of the named column, brought into the list if need be. */
export function controlOf(name) {
  const column = columns.find((each) => each.name === name);
  if (column && !column.control?.isConnected) {
    $("#column-filter").value = name;
    render();
  }
  return column?.control;
}

function matching() {
  const wanted = $("#column-filter").value.toLowerCase();
  return columns.filter((column) => column.name.toLowerCase().includes(wanted));
}

function render() {
  $("#column-list").replaceChildren(...matching().slice(0, MOST_SHOWN).map(line));
  count();
}

function count() {
  const [ticked, hidden] = [columnsTicked(), matching().length - MOST_SHOWN];
  const more = hidden > 0 ? ` Search to see the other ${hidden.toLocaleString("en")}.` : "";
  $("#column-count").textContent = `Using ${ticked.toLocaleString("en")} of ${counted(columns.length, "column")}.${more}`;
}

function line(column) {
  const found = TYPE_NAMES[column.type] ?? column.type;
  const tick = element("input", { type: "checkbox", checked: column.ticked });
  const select = element(
    "select",
    { ariaLabel: `Read ${column.name} as` },
    new Option(found, ""),
    ...Object.keys(READINGS).filter((each) => each !== found || each === column.reading).map((each) => new Option(each)),
  );
  const levels = element("textarea", {
    className: "levels",
    rows: 4,
    value: column.levels,
    placeholder: "A level on each line, lowest first",
    ariaLabel: `The levels of ${column.name}, lowest first`,
    oninput: () => (column.levels = levels.value),
  });
  const update = () => {
    Object.assign(column, { ticked: tick.checked, reading: select.value, control: select });
    tick.disabled = NEVER_USED.includes(column.reading);
    levels.hidden = column.reading !== "ordered levels";
  };
  select.value = column.reading;
  select.onchange = () => {
    // Only one column holds the weights.
    for (const other of select.value === "row weight" ? columns : []) {
      if (other.reading !== "row weight") continue;
      other.reading = "";
      if (other.control) other.control.selectedIndex = 0;
      other.control?.onchange();
    }
    tick.checked = select.value ? !NEVER_USED.includes(select.value) : column.used;
    tick.onchange();
  };
  tick.onchange = () => {
    update();
    count();
  };
  update();
  const notes = [
    column.reason && `Left out at first: ${column.reason}.`,
    column.missing > 0 && `${counted(column.missing, "blank")}.`,
    column.note && `${column.note[0].toUpperCase()}${column.note.slice(1)}.`,
    ...column.doubts.map((each) => each.message),
  ];
  const note = element("span", { className: "note" }, ...worded(notes.filter(Boolean).join(" ")));
  return element("li", {}, element("label", {}, tick, column.name), select, note, levels);
}

function tickMatching(ticked) {
  for (const column of matching()) column.ticked = ticked && !NEVER_USED.includes(column.reading);
  render();
}

$("#column-filter").oninput = render;
$("#use-all").onclick = () => tickMatching(true);
$("#use-none").onclick = () => tickMatching(false);
