// What is decided on each photo and class, what follows from it, and how to take it back.

const KEEP = { action: "keep", label: "", damage: "", duplicate: "" };
const DROP = { ...KEEP, action: "drop" };
const steps = []; // For undo. Each is a list of { subject, before, after }.

// What follows from the decisions. `recompute` brings it up to date.
const state = {
  renames: new Map(), // The final name of each class that was renamed or merged.
  classes: new Map(), // By final name, the classes that have it.
  involved: [],
  outcomeOf: null,
  lost: new Set(), // The families whose picture a drop has taken out of the data altogether.
  setAside: [], // The subjects on which the decisions file overrules the browser's storage.
};

const same = (first, second) => Object.keys(KEEP).every((part) => first?.[part] === second?.[part]);
const finalName = (label) => renamed(label, state.renames);
const labelNow = (photo) => labelAfter(photo, photo.decision, state.renames);

// An entry is out of date if it confirmed a label that the photo no longer has, or names a class that has gone.
function isOutdated({ decision, given, isNewClass }, subject) {
  if (decision?.action === "keep") return given !== subject.label;
  return decision?.action === "relabel" && !isNewClass && !givenClasses.has(decision.label);
}

// A decisions file is the whole of the decisions. So whatever was saved before the audit was given its file gives way
// to that file, also where the user has deleted a row. A basis of 0.2.0 is the first part of a present one.
const isOverruled = ({ time, basis }) => data.hasFile && time <= savedAt && !(basis && data.basis.startsWith(basis));

function loadDecisions() {
  for (const [cell, label, decision] of data.decisions) {
    const photo = photoAt(cell, label);
    photo.decision = photo.earlier = decision;
  }
  for (const [name, label] of data.renames) classAt(name).decision = classAt(name).earlier = renaming(name, label);
  const renames = new Map(data.renames);
  for (const photo of photos) photo.waiting = isOpen(photo, renames);
  readEntries();
  carryOverNumbered();
  recompute();
}

// Must come before any decision is loaded.
function findPartners() {
  const leads = leadsOf(photos, new Map());
  for (const [family, members] of families) {
    for (const photo of members) if (photo !== leads.get(family)) photo.partner = leads.get(family);
  }
}

function takeStoredDecisions() {
  state.setAside = [];
  for (const [subject, entry] of stored) {
    const [outdated, overruled] = [isOutdated(entry, subject), isOverruled(entry)];
    subject.decision = outdated || overruled ? subject.earlier : entry.decision;
    if (overruled && !outdated && entry.decision && !same(entry.decision, subject.earlier))
      state.setAside.push(subject);
  }
}

function recompute() {
  takeStoredDecisions();
  const decided = [...classSubjects.values()].filter(({ decision }) => decision);
  state.renames = new Map(decided.map(({ name, decision }) => [name, decision.label]));
  Object.assign(state, resultOf(photos, givenSizes, state.renames));
  state.classes = grouped([...givenClasses, ...addedClasses(state.involved)], finalName);
  const withKept = new Set();
  state.lost = new Set();
  for (const photo of state.involved) {
    photo.waiting ||= isOpen(photo);
    if (isInFamily(photo) && isDropped(photo)) state.lost.add(photo.family);
    else if (isInFamily(photo) && !state.outcomeOf(photo).reason) withKept.add(photo.family);
  }
  for (const family of withKept) state.lost.delete(family);
}

// A class that the user has added exists for as long as one of these photos is relabelled to it.
function addedClasses(list) {
  const labels = list.filter(({ decision }) => decision?.action === "relabel").map(({ decision }) => decision.label);
  return [...new Set(labels)].filter((label) => !givenClasses.has(label)).sort();
}

// Whether a finding still needs a decision. A new label leaves the question of damage open.
function isOpen(photo, renames = state.renames) {
  const { decision, problem, partner } = photo;
  if (isDropped(photo)) return false;
  return Boolean(
    (problem && !isImageSettled(photo, decision)) || rivalOf(photo, decision, renames) || (partner && !decision),
  );
}

// No class is suggested for an off-topic photo, since it belongs to none.
const suggestionFor = (photo) => (photo.problem === OFF_TOPIC ? "" : rivalOf(photo, null, state.renames));
const renaming = (name, label) => (label === name ? null : { ...KEEP, action: "rename", label });

// `name` is a class's final name, or that of a new class. What was said about the image itself stays.
function asClass(photo, name) {
  const duplicate = photo.decision?.duplicate ?? "";
  if (name === finalName(photo.label)) return { ...KEEP, duplicate };
  const members = state.classes.get(name) ?? [name];
  const damage = photo.problem && keepsImage(photo.decision) ? "keep" : "";
  return { action: "relabel", label: members.includes(name) ? name : members[0], damage, duplicate };
}

// Keeps the photo under the label that it has now.
function keptAsItIs({ decision, problem }) {
  if (decision?.action === "relabel") return { ...decision, damage: problem ? "keep" : decision.damage };
  return { ...KEEP, duplicate: decision?.duplicate ?? "" };
}

// From a photo to the decision that each button gives it.
const verdicts = {
  keep: (photo) => (photo.problem ? keptAsItIs(photo) : asClass(photo, finalName(photo.label))),
  relabel: (photo) => asClass(photo, suggestionFor(photo)),
  drop: () => DROP,
  distinct: ({ decision }) => ({ ...(decision?.action === "relabel" ? decision : KEEP), duplicate: "no" }),
  undo: () => null,
};

// Makes one step that can be undone, and gives the subjects that it changed.
function decide(subjects, verdictFor) {
  const changes = subjects
    .map((subject) => ({ subject, before: subject.decision, after: verdictFor(subject) }))
    .filter(({ before, after }) => !same(before, after));
  const time = now();
  for (const { subject, after } of changes) writeEntry(subject, after, time);
  if (changes.length) steps.push(changes);
  recompute();
  return changes.map(({ subject }) => subject);
}

// Gives the subjects whose decision it took back. What another tab has decided since stays.
function undoStep() {
  const changes = (steps.pop() ?? []).filter(({ subject, after }) => same(subject.decision, after));
  const time = now();
  for (const { subject, before } of changes) writeEntry(subject, before, time);
  recompute();
  return changes.map(({ subject }) => subject);
}

// Removes the stored decisions that the file has overruled.
function forgetSetAside() {
  for (const subject of state.setAside) writeEntry(subject, null, stored.get(subject).time, stored.get(subject));
  recompute();
}
