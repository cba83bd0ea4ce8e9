// The summary beside the board: what the cleaned set will hold, and what deserves a warning.

const MUCH = 1 / 4; // A class that loses at least this share gets a warning, as it does from `clean`.
const MOST_WARNINGS = 4;
const LEAKS = ["held_out_duplicate", "held_out_group"];
const summaryRows = new Map(); // By final name: { node, shown }.

// By final name: how many photos the class has before and after, in all and for training.
function classCounts() {
  const counts = new Map();
  for (const [name, members] of state.classes) {
    const sum = (part) => members.reduce((total, label) => total + (givenSizes.get(label)?.[part] ?? 0), 0);
    const [before, trainingBefore] = [sum("all"), sum("training")];
    counts.set(name, { name, members, before, after: before, trainingBefore, trainingAfter: trainingBefore });
  }
  const count = (name, photo, step) => {
    const own = counts.get(name);
    own.after += step;
    if (!isHeldOut(photo)) own.trainingAfter += step;
  };
  for (const photo of state.involved) {
    const { label, reason } = state.outcomeOf(photo);
    count(finalName(photo.label), photo, -1);
    if (!reason) count(label, photo, 1);
  }
  return [...counts.values()];
}

function lossOf({ name, before, after, trainingBefore, trainingAfter }) {
  const [all, training] = [
    [before, after],
    [trainingBefore, trainingAfter],
  ].map(([was, is]) => (was ? (was - is) / was : 0));
  if (Math.max(all, training) < MUCH) return null;
  const [was, is, noun] = training > all ? [trainingBefore, trainingAfter, "training photo"] : [before, after, "photo"];
  const text = `${name || "The set"} loses ${is ? `${number(was - is)} of` : "all of"} its ${counted(was, noun)}.`;
  return { share: Math.max(all, training), text, href: addressFor({ view: "photos", class: name }) };
}

function summaryWarnings(counts) {
  const losses = counts
    .map(lossOf)
    .filter(Boolean)
    .sort((first, second) => second.share - first.share);
  const more = losses.length - MOST_WARNINGS;
  const lost = `No copy is left of ${counted(state.lost.size, "picture")}.`;
  return [
    ...losses.slice(0, MOST_WARNINGS),
    more > 0 && { text: `${counted(more, "more class loses", "more classes lose")} a quarter or more.` },
    state.lost.size && { text: lost, href: addressFor({ view: "photos", outcome: "lost" }) },
  ].filter(Boolean);
}

function paintClassRow(count, largest) {
  const { name, members, before, after } = count;
  const row = summaryRows.get(name);
  const formerly = members.filter((label) => label !== name);
  const shown = [before, after, largest, count.trainingAfter, ...formerly].join();
  if (row.shown === shown) return;
  row.shown = shown;
  const [heading, was, is] = row.node.cells;
  heading.lastChild.textContent = formerly.length
    ? `${members.length > 1 ? "with" : "was"} ${formerly.join(", ")}`
    : "";
  was.textContent = number(before);
  is.firstChild.textContent = number(after);
  row.node.style = `--before: ${before / largest}; --after: ${after / largest}`;
  row.node.classList.toggle("losing", Boolean(lossOf(count)));
}

function drawClassRow(name) {
  const link = (filters, text) => element("a", { href: addressFor({ view: "photos", class: name, ...filters }) }, text);
  const heading = element("th", { scope: "row", title: name }, link({}, name), element("small"));
  return element("tr", {}, heading, element("td"), element("td", {}, link({ outcome: "kept" }, "")));
}

function paintClasses(counts) {
  if (counts.length !== summaryRows.size || counts.some(({ name }) => !summaryRows.has(name))) {
    summaryRows.clear();
    for (const { name } of counts) summaryRows.set(name, { node: drawClassRow(name), shown: "" });
    byId("result-classes").tBodies[0].replaceChildren(...[...summaryRows.values()].map(({ node }) => node));
  }
  const largest = counts.reduce((most, { before }) => Math.max(most, before), 1);
  for (const count of counts) paintClassRow(count, largest);
}

// Fills a list with { text, href } items, if they differ from those that it shows.
function paintList(list, items) {
  if (list.textContent === items.map(({ text }) => text).join("")) return;
  list.replaceChildren(...items.map(({ text, href }) => element("li", {}, href ? element("a", { href }, text) : text)));
}

function changeCounts() {
  const changes = new Map();
  for (const photo of state.involved) {
    const { reason } = state.outcomeOf(photo);
    if (reason) add(changes, LEAKS.includes(reason) ? "leak" : reason);
    if (photo.decision?.action === "relabel") add(changes, "relabelled");
  }
  return Object.entries(OUTCOMES)
    .filter(([key]) => changes.has(key))
    .map(([key, { name }]) => ({
      text: `${number(changes.get(key))} ${name.toLowerCase()}`,
      href: addressFor({ view: "photos", outcome: key }),
    }));
}

function paintSummary() {
  const counts = classCounts();
  const warnings = summaryWarnings(counts);
  const kept = number(counts.reduce((sum, { after }) => sum + after, 0));
  for (const node of document.querySelectorAll(".kept-count")) setText(node, kept);
  setText(byId("warning-count"), warnings.length ? counted(warnings.length, "warning") : "");
  paintList(byId("result-warnings"), warnings);
  paintList(byId("result-changes"), changeCounts());
  paintClasses(counts);
}
