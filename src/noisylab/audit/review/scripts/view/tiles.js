// A tile as it is drawn, on the board or in the large view.

const NAME_ENDING = 9; // A long name is shortened before so many last characters, which tell files apart.
const tileAt = new WeakMap(); // By node.
const canRelabel = (tile) => tile.photos.every(suggestionFor);

function sizeOf({ pixels, size }) {
  const file = size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
  return pixels ? `${pixels.join(" × ")} px, ${file}` : file;
}

// A name stays on one line, and loses its middle if it is too long.
function nameOf(text) {
  const letters = [...text];
  const parts = [letters.slice(0, -NAME_ENDING), letters.slice(-NAME_ENDING)];
  return element("span", { className: "name" }, ...parts.map((part) => element("span", {}, part.join(""))));
}

function labelFacts(own) {
  const labels = new Set(own.map((photo) => finalName(photo.label)));
  if (labels.size > 1) return [`${labels.size} different labels`];
  const rival = suggestionFor(own[0]);
  return [["Labelled ", element("b", {}, ...labels)], rival && ["Looks like ", element("b", {}, rival)]];
}

function factsOf({ photos: own, section }, large) {
  const [photo] = own;
  const { partner, problem, family } = photo;
  const differs = partner && partner.label !== photo.label ? `, labelled ${finalName(partner.label)}` : "";
  const votes = votesOn(photo).map(([label, count]) => `${count} × ${finalName(label)}`);
  const scores = [
    data.labelled && `label score ${labelScore(photo).toFixed(2)}`,
    `image score ${imageScore(photo).toFixed(2)}`,
  ];
  return [
    own.length > 1 && `With ${number(own.length - 1)} more like it: one decision for all`,
    ...(data.labelled ? labelFacts(own) : []),
    own.length === 1 && votes.length > (large ? 0 : 1) && `Votes: ${votes.join(", ")}`,
    problem && element("b", {}, capitalised(problem)),
    partner && own.length === 1 && `Duplicate of ${large ? "another" : "the photo on the right"}${differs}`,
    family && (large || section.isPaired) && sizeOf(photo),
    large && capitalised(scores.filter(Boolean).join(", ")),
  ].filter(Boolean);
}

function drawPartner(partner) {
  const caption = element(
    "span",
    { className: "caption" },
    nameOf(fileName(partner.path)),
    element("span", { className: "partner-outcome" }),
  );
  return element(
    "span",
    { className: "partner", title: `${partner.path} (${sizeOf(partner)})` },
    pictureOf(partner),
    caption,
  );
}

function drawTile(tile, large = false) {
  const node = fromTemplate("tile");
  const [photo] = tile.photos;
  const part = (selector) => node.querySelector(selector);
  node.dataset.path = photo.path;
  part(".path").title = photo.path;
  part(".path").append(nameOf(large ? photo.path : fileName(photo.path)));
  part(".pictures").append(pictureOf(photo, large));
  if (photo.partner && !large && tile.photos.length === 1) part(".pictures").append(drawPartner(photo.partner));
  part(".split").textContent = isHeldOut(photo) ? SPLITS[photo.rank] : "";
  part(".facts").append(...factsOf(tile, large).map((fact) => element("li", {}, ...[fact].flat())));
  part('[data-do="relabel"]').hidden = !canRelabel(tile);
  part('[data-do="relabel"]').textContent =
    tile.photos.length > 1 ? "Relabel as suggested" : `Relabel as ${suggestionFor(photo)}`;
  part('[data-do="distinct"]').hidden = !(photo.partner || (large && photo.family));
  part(".select").hidden = large;
  setTabbable(node, large);
  tileAt.set(node, tile);
  return node;
}

// Tab visits only the current tile, and the arrow keys go between tiles.
function setTabbable(node, tabbable) {
  for (const one of [node, ...node.querySelectorAll("button, input")]) one.tabIndex = tabbable ? 0 : -1;
}

const REASONS = {
  held_out_duplicate: (other) => `a ${SPLITS[other.rank]} photo's duplicate`,
  held_out_group: (other) => `in a ${SPLITS[other.rank]} photo's group`,
  label: (other, photo) => (photo.problem === OFF_TOPIC ? `undecided, ${OFF_TOPIC}` : "undecided, wrong label"),
  image: (other, photo) => `${photo.decision ? "relabelled, but" : "undecided,"} ${other}`,
  duplicate: () => "undecided, a duplicate",
};
const NOTES = {
  spared: () => "so half the class stays",
  off_topic: () => "though it looks off topic",
  clash: (other) => `its duplicate is ${labelNow(other)}`,
};

// The outcome in words: what happens to the photo, and why.
function describeOutcome(photo) {
  const { label, reason, other, note } = state.outcomeOf(photo);
  const { action, duplicate } = photo.decision ?? {};
  if (reason === "dropped") return ["Dropped", state.lost.has(photo.family) ? "no copy is left" : "your decision"];
  if (reason) return [action === "relabel" ? `Left out as ${label}` : "Left out", REASONS[reason](other, photo)];
  const headline = data.labelled ? `Kept as ${label}` : "Kept";
  if (note) return [headline, NOTES[note](other)];
  if (isOpen(photo)) return [headline, action ? `relabelled, but ${photo.problem}` : "unless you decide"];
  if (action === "relabel") return [headline, `was ${finalName(photo.label)}`];
  if (duplicate) return [headline, "not the same picture"];
  return [headline, action ? "your decision" : "nothing to decide"];
}

function describeStack(own) {
  const kept = own.filter((photo) => !state.outcomeOf(photo).reason).length;
  const open = own.filter((photo) => isOpen(photo)).length;
  return [
    `${kept ? number(kept) : "None"} of ${number(own.length)} kept`,
    open ? `${number(open)} undecided` : "your decision",
  ];
}

function paintTile(node) {
  const { photos: own } = tileAt.get(node);
  const [photo] = own;
  const [headline, rest] = own.length > 1 ? describeStack(own) : describeOutcome(photo);
  const actions = new Set(own.map(({ decision }) => decision?.action ?? ""));
  const line = node.querySelector(".outcome");
  setText(line.firstChild, headline);
  setText(line.lastChild, rest);
  line.title = [headline, rest].filter(Boolean).join(": ");
  node.ariaLabel = `${photo.path}. ${line.title}`;
  node.dataset.decision = actions.size > 1 ? "mixed" : [...actions][0];
  node.dataset.outcome = own.some((one) => !state.outcomeOf(one).reason) ? "kept" : "out";
  node.querySelector('[data-do="undo"]').hidden = !node.dataset.decision;
  node.querySelector(".select input").checked = own.every((one) => selection.has(one));
  const beside = node.querySelector(".partner-outcome");
  if (beside) setText(beside, state.outcomeOf(photo.partner).reason ? "left out" : "kept");
}
