// The view that the address asks for, a page of its tiles, and the tile that the keys act on.

const isNarrow = () => matchMedia("(max-width: 700px)").matches;
const PAGE = isNarrow() ? 20 : 40;
const MOST_CHIPS = 6;
const board = {
  filters: {},
  sections: [],
  tiles: [],
  page: 0,
  current: null,
  chosen: true, // False while the current tile is only the one that a decision moved on to.
};
const sectionAt = new WeakMap(); // By node.

const addressWith = (changes) => addressFor({ ...board.filters, page: "", ...changes });
const addressOfPage = (page) => addressWith({ page: page && page + 1 });
const tilesOnPage = () => board.tiles.slice(board.page * PAGE, (board.page + 1) * PAGE);
const hasOpen = (tile) => tile.photos.some((photo) => isOpen(photo));
const tileAfter = (tile, step) => board.tiles[board.tiles.indexOf(tile) + step];

// Tiles stay until the filters change, even if a decision means that they no longer match.
function showBoard() {
  const filters = (board.filters = readFilters());
  const view = (document.body.dataset.view = filters.view || "suspects");
  for (const link of byId("views").children) link.ariaCurrent = link.dataset.view === view ? "page" : null;
  board.sections = sectionsFor(filters);
  board.tiles = board.sections.flatMap((section) => section.tiles);
  selection.clear();
  showFilters();
  if (view === "overview") showOverview();
  if (view === "map") showMap();
  byId("missing").hidden = true;
  byId("empty").textContent = board.tiles.length || view === "overview" ? "" : emptyText(filters);
  showPage(clamped(parseInt(filters.page) - 1 || 0, 0, Math.ceil(board.tiles.length / PAGE) - 1));
  const shown = tilesOnPage();
  mark((!filters.view && shown.find(hasOpen)) || shown[0] || null);
  board.chosen = true;
}

function emptyText({ view, region, search }) {
  if (view === "map" && !region) return "Draw around some points, or click on a spot, to see those photos here.";
  if (search) return "No photo has such a name. Files that could not be used are listed in the overview.";
  if (!byId("clear").hidden) return "No photo fits these filters.";
  return "There is no suspect to review. You can still look through all photos, or the map.";
}

function showFilters() {
  const { filters } = board;
  const fields = byId("filters").elements;
  fields.class.replaceChildren(
    new Option("All classes", ""),
    ...[...state.classes.keys()].map((name) => new Option(name, name)),
  );
  for (const name of ["kind", "class", "outcome", "order"]) fields[name].value = filters[name] ?? "";
  if (byId("search").value !== (filters.search ?? "")) byId("search").value = filters.search ?? "";
  byId("clear").href = addressFor({ view: filters.view });
  byId("clear").hidden = Object.keys(filters).every((name) => ["view", "page", "order"].includes(name));
  byId("rename").hidden = !state.classes.has(filters.class);
  byId("separate").replaceChildren(...separateButtons(filters.class));
  byId("kinds").replaceChildren(...(filters.view ? [] : kindChips()));
}

function showPage(page) {
  board.page = page;
  const sections = [...grouped(tilesOnPage(), (tile) => tile.section)].map(([section, tiles]) =>
    drawSection(section, tiles),
  );
  byId("sections").replaceChildren(...sections);
  const pages = Math.ceil(board.tiles.length / PAGE);
  const link = (text, to) => element("a", to >= 0 && to < pages ? { href: addressOfPage(to) } : {}, text);
  byId("pages").replaceChildren(
    link("Previous", page - 1),
    `Page ${number(page + 1)} of ${number(pages)}`,
    link("Next", page + 1),
  );
  byId("pages").hidden = pages < 2;
  paint();
}

function chip(name, count, href, isCurrent) {
  return element(
    "a",
    { className: "chip", href, ariaCurrent: isCurrent ? "true" : null },
    name,
    element("small", {}, number(count)),
  );
}

// A button for each class that was merged into this one, since Undo reaches back only to the opening of the page.
function separateButtons(name) {
  const members = state.classes.get(name) ?? [];
  const merged = members.length > 1 ? members.filter((label) => label !== name && !state.classes.has(label)) : [];
  const separate = (label) => report(`${label} is a class of its own again.`, decide([classAt(label)], verdicts.undo));
  return merged.map((label) =>
    element("button", { type: "button", onclick: () => separate(label) }, `Separate ${label}`),
  );
}

// The kinds of suspect that the other filters leave.
function kindChips() {
  const suspects = photosFor({ ...board.filters, kind: "" });
  return Object.entries({ "": { title: "All", fits: () => true }, ...KINDS, held: HELD_OUT }).flatMap(
    ([kind, { title, fits }]) => {
      const [count, isCurrent] = [suspects.filter(fits).length, kind === (board.filters.kind ?? "")];
      return count || isCurrent ? [chip(title, count, addressWith({ kind, group: "" }), isCurrent)] : [];
    },
  );
}

// The largest groups, each of which is one click away.
function groupChips({ groups }) {
  const offered = groups.filter(
    ({ name, photos: own }, place) =>
      name === board.filters.group || (name && groups.length > 1 && own.length > 1 && place < MOST_CHIPS),
  );
  return offered.map(({ name, photos: own }) => {
    const isCurrent = name === board.filters.group;
    return chip(name, own.length, addressWith({ group: isCurrent ? "" : name }), isCurrent);
  });
}

function drawSection(section, tiles) {
  const node = fromTemplate("section");
  node.classList.toggle("paired", Boolean(section.isPaired));
  node
    .querySelector("h2")
    .append(element("bdi", {}, section.title), " ", element("small", {}, number(section.photos.length)));
  node.querySelector(".note").textContent = section.note ?? "";
  node.querySelector(".chips").append(...groupChips(section));
  node.querySelector(".tiles").append(...tiles.map((tile) => (tile.node = drawTile(tile))));
  sectionAt.set(node, section);
  return node;
}

// What a section's button selects. Among suspects it spares the decisions that are made already, while any is open.
function selectableIn({ photos: own }) {
  const open = board.filters.view ? [] : own.filter((photo) => isOpen(photo));
  return open.length ? open : own;
}

// Brings everything that shows a decision or the selection up to date.
function paint() {
  for (const node of document.querySelectorAll(".tile")) paintTile(node);
  for (const node of byId("sections").children) {
    const section = sectionAt.get(node);
    const { length } = selectableIn(section);
    const text = length < section.photos.length ? `Select ${number(length)} undecided` : `Select all ${number(length)}`;
    setText(node.querySelector('[data-do="select-all"]'), text);
  }
  paintSelection();
  paintSummary();
  paintStatus();
}

function mark(tile) {
  for (const [one, isCurrent] of [
    [board.current, false],
    [tile, true],
  ]) {
    if (!one?.node) continue;
    one.node.classList.toggle("current", isCurrent);
    setTabbable(one.node, isCurrent);
  }
  board.current = tile;
}

// Marks a tile and brings it into view.
function reveal(tile) {
  if (!tile) return;
  const page = Math.floor(board.tiles.indexOf(tile) / PAGE);
  if (page !== board.page) {
    history.replaceState(null, "", addressOfPage(page));
    showPage(page);
  }
  mark(tile);
  tile.node.focus({ preventScroll: true });
  tile.node.scrollIntoView({ block: "nearest" });
  if (byId("viewer").open) showLarge();
}

// Whether most of its picture is below the toolbar and above the window's edge.
function inView(tile) {
  if (!tile?.node?.isConnected) return false;
  const { top, bottom } = tile.node.querySelector(".frame").getBoundingClientRect();
  const middle = (top + bottom) / 2;
  return middle > byId("toolbar").getBoundingClientRect().bottom && middle < innerHeight;
}
