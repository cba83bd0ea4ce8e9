// Decisions in the browser's storage. A subject, which is a photo or a class, has a key of its own there, so tabs
// never overwrite each other's work.

const PHOTO_PREFIX = `noisylab/2/${data.folder}/`;
const CLASS_PREFIX = `noisylab/classes/${data.folder}/`;
const SAVED_KEY = `noisylab/2/${data.folder}`;

// By subject: { decision, given, time, basis, isNewClass }. `given` is the label that the photo had then, and `basis`
// names the decisions file of the page on which it was decided.
const stored = new Map();
const unstored = new Set(); // The subjects whose entry the browser refused.
const classSubjects = new Map(); // By name.
const unlisted = new Map(); // By cell: photos with a decision that this audit does not list. The decision stays.
let photosByCell = null;
let savedAt = 0; // When the decisions were last handed to the browser as a file.
let latest = 0;

function classAt(name) {
  if (!classSubjects.has(name)) classSubjects.set(name, { name, label: name, earlier: null, decision: null });
  return classSubjects.get(name);
}

function photoAt(cell, label) {
  photosByCell ??= new Map(photos.map((photo) => [photo.cell, photo]));
  if (!photosByCell.has(cell) && !unlisted.has(cell))
    unlisted.set(cell, { cell, label, earlier: null, decision: null });
  return photosByCell.get(cell) ?? unlisted.get(cell);
}

function readItem(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function writeItem(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// Later than every entry, even if the clock has been put back.
function now() {
  latest = Math.max(Date.now(), latest + 1, savedAt + 1);
  return latest;
}

function readEntry(key) {
  if (key === SAVED_KEY) savedAt = Math.max(savedAt, readItem(key) ?? 0);
  const prefix = [PHOTO_PREFIX, CLASS_PREFIX].find((one) => key?.startsWith(one));
  const entry = prefix && readItem(key);
  if (!Array.isArray(entry)) return;
  const [action, label, damage, given, time, basis, duplicate = "", isNewClass = false] = entry; // 0.2.0 wrote six.
  const subject = (prefix === PHOTO_PREFIX ? photoAt : classAt)(key.slice(prefix.length), given);
  if (time < stored.get(subject)?.time) return;
  stored.set(subject, {
    decision: action ? { action, label, damage, duplicate } : null,
    given,
    time,
    basis,
    isNewClass,
  });
  latest = Math.max(latest, time);
}

function readEntries() {
  try {
    Object.keys(localStorage).forEach(readEntry);
  } catch {
    // Storage is turned off. The first decision says so.
  }
}

function writeEntry(subject, decision, time, { given = subject.label, basis = data.basis, ...rest } = {}) {
  const { action = "", label = "", damage = "", duplicate = "" } = decision ?? {};
  const { isNewClass = action === "relabel" && !givenClasses.has(label) } = rest;
  stored.set(subject, { decision, given, time, basis, isNewClass });
  const key = "cell" in subject ? PHOTO_PREFIX + subject.cell : CLASS_PREFIX + subject.name;
  if (writeItem(key, [action, label, damage, given, time, basis, duplicate, Number(isNewClass)]))
    unstored.delete(subject);
  else unstored.add(subject);
}

function markSaved() {
  savedAt = now();
  writeItem(SAVED_KEY, savedAt);
}

const isUnsaved = () => [...stored.values()].some(({ time }) => time > savedAt);

// 0.1.0 kept one item for each page, with the numbers of its photos and classes. That item stays as it is.
function carryOverNumbered() {
  const { key, folder, classes, cards: numbered } = data.numbered ?? {};
  const old = folder === data.folder && readItem(`noisylab-review-${key}`);
  const time = old?.unsaved ? now() : 0;
  for (const [place, { action, label }] of old?.decisions ?? []) {
    const [cell, given] = numbered[place];
    const photo = photoAt(cell, given);
    const decision = { action, label: classes[label] ?? "", damage: "", duplicate: "" };
    if (!stored.has(photo)) writeEntry(photo, decision, time, { given, basis: "", isNewClass: false });
  }
}
