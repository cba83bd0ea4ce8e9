// The text of decisions.csv, as datasets/user/decisions.py reads it.

const COLUMNS = ["path", "decision", "label", "format", "damage", "duplicate", "class"];
const ALWAYS_WRITTEN = 4;

// As `class_cells` there: a spreadsheet must not run a name as a formula, and no cell may be another class's name.
function classCell(name, known) {
  if (!/^['\s]*[=+\-@]/.test(name) || /^'*-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?$/.test(name)) return name;
  return known.has(`'${name}`) ? `'  ${name}` : `'${name}`;
}

function classRows(classes, added, renames, cellOf) {
  const all = [...classes, ...added];
  const taken = new Set(all.filter((name) => !renames.has(name)));
  const rows = added.map((name) => ({ decision: "add", label: cellOf(name), format: 2 }));
  for (const name of all.filter((one) => renames.has(one))) {
    const label = renames.get(name);
    rows.push({
      decision: taken.has(label) ? "merge" : "rename",
      label: cellOf(label),
      format: 2,
      class: cellOf(name),
    });
    taken.add(label);
  }
  return rows;
}

// `decided` has a { cell, decision } for each photo.
function decisionsText(decided, classes, added, renames) {
  const known = new Set([...classes, ...added, ...renames.values()]);
  const cellOf = (name) => classCell(name, known);
  const photoRows = decided
    .toSorted((first, second) => (first.cell < second.cell ? -1 : 1))
    .map(({ cell, decision: { action, label, damage, duplicate } }) => ({
      path: cell,
      decision: action,
      label: cellOf(label),
      format: duplicate ? 2 : 1,
      damage,
      duplicate,
    }));
  const rows = [...classRows(classes, added, renames, cellOf), ...photoRows];
  const columns = COLUMNS.filter((name, place) => place < ALWAYS_WRITTEN || rows.some((row) => row[name]));
  const quoted = (cell) => (/[",;\t\r\n]|^\s|\s$/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = [columns, ...rows.map((row) => columns.map((name) => quoted(String(row[name] ?? ""))))];
  return lines.map((cells) => `${cells.join(",")}\n`).join("");
}

// Every decision, also those that other tabs have just made.
function decisionsFile() {
  readEntries();
  recompute();
  const decided = [...photos, ...unlisted.values()].filter(({ decision }) => decision);
  return decisionsText(decided, [...givenClasses], addedClasses(decided), state.renames);
}
