// The audit's photos and classes, from the data that page_data.py wrote.

const TRAIN = 2;
const SPLITS = ["test", "validation", "training"]; // By rank: the lower, the more strictly it is held out.
const OFF_TOPIC = "off topic";

// Every photo has every field, since loops over 50,000 objects are quick only if all have one shape.
function photosFrom({ classes, paths, labels, ranks, groups, facts }) {
  const list = paths.map((path, index) => ({
    index,
    path,
    cell: path, // The path as decisions.csv spells it.
    label: classes[labels[index]], // Before any decision.
    rank: ranks[index],
    group: groups[index], // A number for the user's own group, or 0.
    looksLike: "",
    problem: "",
    labelCertain: false,
    imageCertain: false,
    family: 0, // A number that an original shares with its duplicates, or 0.
    isCopy: false,
    size: 0,
    pixels: null,
    stack: 0, // A number that many alike duplicates share, or 0.
    partner: null, // The duplicate that stands for this picture before any decision, if that is another photo.
    earlier: null, // The decision in the file that the audit was given.
    decision: null,
    waiting: false, // Whether it is on the list of suspects.
  }));
  for (const [index, own] of facts) Object.assign(list[index], own);
  return list;
}

// How many photos each class has before any decision.
function classSizes(list) {
  const sizes = new Map();
  for (const { label, rank } of list) {
    const size = sizes.get(label) ?? sizes.set(label, { all: 0, training: 0 }).get(label);
    size.all += 1;
    size.training += rank === TRAIN;
  }
  return sizes;
}

const data = JSON.parse(byId("data").textContent);
const photos = photosFrom(data.photos);
const givenClasses = new Set(data.photos.classes);
const givenSizes = classSizes(photos);
const families = grouped(
  photos.filter((photo) => photo.family),
  (photo) => photo.family,
);

const isHeldOut = (photo) => photo.rank < TRAIN;
const labelScore = (photo) => data.labelScores[photo.index] / 1000;
const imageScore = (photo) => data.imageScores[photo.index] / 1000;
const votesOn = (photo) => data.votes?.tallies[data.votes.places[photo.index]] ?? []; // As [label, count].
const typicality = (photo) => data.typicality[photo.index];
