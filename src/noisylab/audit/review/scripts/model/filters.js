// From the filters in the page's address to sections of tiles. A tile shows one photo, or a stack of duplicates.

const readFilters = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressFor = (filters) => `#${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
const lookUp = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);
const confusion = (label, rival) => `${label} → ${rival}`;

// The kinds of finding. Within a section, the suspects of one group stand together.
const KINDS = {
  label: {
    title: "Suspect labels",
    fits: (photo) => photo.looksLike,
    groupOf: (photo) => confusion(finalName(photo.label), finalName(photo.looksLike)),
    score: labelScore,
  },
  image: {
    title: "Suspect images",
    fits: (photo) => photo.problem,
    groupOf: (photo) => photo.problem,
    score: imageScore,
  },
  copy: { title: "Duplicates", fits: (photo) => photo.partner, groupOf: () => "", score: (photo) => photo.family },
};
const HELD_OUT = {
  title: "Validation and test",
  fits: isHeldOut,
  note: "No finding removes these, since a model would score too well without the hard ones. Mend only clear errors.",
};

// The kind under which a suspect is listed, since it has one tile however many findings it has.
function kindOf(photo, wanted) {
  const first = photo.problem === OFF_TOPIC ? KINDS.image : Object.values(KINDS).find((kind) => kind.fits(photo));
  return lookUp(KINDS, wanted) ?? first;
}

const reasonIs =
  (...reasons) =>
  (photo) =>
    reasons.includes(state.outcomeOf(photo).reason);
const actionIs = (action) => (photo) => photo.decision?.action === action;

// What the filter `outcome` can ask for.
const OUTCOMES = {
  undecided: { name: "Undecided suspects", fits: (photo) => isOpen(photo) },
  decided: { name: "Decided by you", fits: (photo) => photo.decision },
  kept: { name: "Kept", fits: reasonIs("") },
  relabelled: { name: "Relabelled", fits: actionIs("relabel") },
  out: { name: "Left out", fits: (photo) => state.outcomeOf(photo).reason },
  dropped: { name: "Dropped by you", fits: reasonIs("dropped") },
  label: { name: "Left out for the label", fits: reasonIs("label") },
  image: { name: "Left out for the image", fits: reasonIs("image") },
  duplicate: { name: "Left out as a duplicate", fits: reasonIs("duplicate") },
  leak: { name: "Left out to keep splits apart", fits: reasonIs("held_out_duplicate", "held_out_group") },
  lost: { name: "Left out with all its copies", fits: (photo) => isInFamily(photo) && state.lost.has(photo.family) },
};

const byName = new Intl.Collator("en", { numeric: true }).compare;
const isDisputed = (photo) => votesOn(photo).length > 1;
const ORDERS = {
  "": (first, second) => isDisputed(second) - isDisputed(first) || typicality(first) - typicality(second),
  score: (first, second) => labelScore(first) - labelScore(second),
  name: (first, second) => byName(first.path, second.path),
};

const folded = (text) => text.normalize().toLowerCase().replaceAll("\\", "/");
let foldedPaths = null;

function nameMatcher(search) {
  const text = folded(search.trim());
  foldedPaths ??= photos.map(({ path }) => folded(path));
  return (photo) => foldedPaths[photo.index].includes(text);
}

// The filter `region` has the corners of a polygon on the map, as x and y in turn.
function cornersOf(region = "") {
  const values = region.split("_").map(Number);
  return Array.from({ length: Math.floor(values.length / 2) }, (_, corner) => values.slice(2 * corner, 2 * corner + 2));
}

// A point is inside if a ray from it crosses the outline an odd number of times.
function regionMatcher(region) {
  const corners = cornersOf(region);
  const edges = corners.map((corner, place) => [...corner, ...corners.at(place - 1)]);
  return ({ index }) => {
    const [x, y] = [data.map.x[index], data.map.y[index]];
    let inside = false;
    for (const edge of edges) {
      if (edge[1] > y !== edge[3] > y && x < edge[0] + ((y - edge[1]) * (edge[2] - edge[0])) / (edge[3] - edge[1]))
        inside = !inside;
    }
    return inside;
  };
}

// A class holds the photos that have its label now, here as in the summary.
function photosFor(filters) {
  const tests = [
    !filters.view && ((photo) => photo.waiting),
    lookUp({ ...KINDS, held: HELD_OUT }, filters.kind)?.fits,
    filters.class && ((photo) => labelNow(photo) === filters.class),
    lookUp(OUTCOMES, filters.outcome)?.fits,
    filters.search && nameMatcher(filters.search),
    filters.view === "map" && regionMatcher(filters.region),
  ];
  return tests.filter(Boolean).reduce((list, test) => list.filter(test), [...photos]);
}

// Large groups come first, and in each the lowest score.
function suspectSection(heading, members, filters) {
  const kindFor = (photo) => kindOf(photo, filters.kind);
  const groupOf = (photo) => kindFor(photo).groupOf(photo);
  const sorted = members.toSorted((first, second) => kindFor(first).score(first) - kindFor(second).score(second));
  const groups = largestFirst(grouped(sorted, groupOf)).map((own) => ({ name: groupOf(own[0]), photos: own }));
  const shown = groups.filter(({ name }) => !filters.group || name === filters.group).flatMap((group) => group.photos);
  const stacks = [...grouped(shown, (photo) => photo.stack || photo).values()];
  const tiles = stacks.map((own) => ({ photos: own, group: groupOf(own[0]) }));
  return { ...heading, groups, photos: shown, tiles, isPaired: heading === KINDS.copy };
}

function suspectSections(chosen, filters) {
  const members = grouped(chosen, (photo) => (isHeldOut(photo) ? HELD_OUT : kindOf(photo, filters.kind)));
  const headings = [...Object.values(KINDS), HELD_OUT].filter((heading) => members.has(heading));
  return headings.map((heading) => suspectSection(heading, members.get(heading), filters));
}

// In a region of the map, the classes that are rare there come first, since a misfiled batch is one of them.
function browsingSection(chosen, filters) {
  chosen.sort(lookUp(ORDERS, filters.order) ?? ORDERS[""]);
  const inRegion = filters.view === "map";
  const shown = inRegion ? largestFirst(grouped(chosen, labelNow)).reverse().flat() : chosen;
  const title = filters.class || (inRegion ? "In this region" : "All photos");
  return { title, groups: [], photos: shown, tiles: shown.map((photo) => ({ photos: [photo], group: "" })) };
}

function sectionsFor(filters) {
  if (filters.view === "overview") return [];
  const chosen = photosFor(filters);
  const sections = filters.view ? [browsingSection(chosen, filters)] : suspectSections(chosen, filters);
  for (const section of sections) for (const tile of section.tiles) tile.section = section;
  return sections.filter(({ tiles }) => tiles.length);
}
