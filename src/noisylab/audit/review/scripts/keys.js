// The keyboard. A key decides only on the selection or on what is in view, and once however long it is held.

function moveTo(tile) {
  reveal(tile);
  board.chosen = true;
}

// The tile of the next row up or down that is nearest across, or the first one beyond this page.
function tileInNextRow(step) {
  const from = board.current.node.getBoundingClientRect();
  const beyond = (box, row) => (step > 0 ? box.top >= row.bottom : box.bottom <= row.top);
  let best = null;
  for (let tile = tileAfter(board.current, step); tile; tile = tileAfter(tile, step)) {
    if (!tile.node?.isConnected) return best?.tile ?? tile;
    const box = tile.node.getBoundingClientRect();
    if (!beyond(box, from)) continue;
    if (best && beyond(box, best.box)) break;
    if (!best || Math.abs(box.left - from.left) < Math.abs(best.box.left - from.left)) best = { tile, box };
  }
  return best?.tile;
}

function nextUndecided() {
  const start = board.tiles.indexOf(board.current) + (inView(board.current) ? 1 : 0);
  const tile = [...board.tiles.slice(start), ...board.tiles.slice(0, start)].find(hasOpen);
  if (tile) moveTo(tile);
  else say("No undecided suspect is left in this view.");
}

// The mark moves on, unless the photo has a second finding that is still open.
function advanceFrom(tile) {
  if (hasOpen(tile))
    say(`It is also ${tile.photos.find((photo) => isOpen(photo)).problem}: K keeps it, and D drops it.`);
  else reveal(tileAfter(tile, 1) ?? tile);
  board.chosen = false;
}

function decideByKey(action, withRest) {
  const { current } = board;
  const fits = (tile) => (action === "relabel" ? canRelabel(tile) : action !== "distinct" || tile.photos[0].family);
  if (action === "distinct" && !fits(current)) return say("This photo has no duplicate.");
  if (action === "other" || !fits(current)) return decideOnTile(current, "other", () => advanceFrom(current));
  const later = withRest && !byId("viewer").open ? tilesOnPage().slice(tilesOnPage().indexOf(current) + 1) : [];
  const rest = later.filter(
    (tile) => tile.section === current.section && tile.group === current.group && inView(tile) && fits(tile),
  );
  const undecided = rest.flatMap((tile) => tile.photos.filter(({ decision }) => !decision));
  apply([...current.photos, ...undecided], verdicts[action]);
  advanceFrom(rest.at(-1) ?? current);
}

function undoAndShow() {
  const [subject] = undoLast();
  reveal(board.tiles.find((tile) => tile.photos.includes(subject)));
}

// Straight after a decision, that decision. On a tile that the user has chosen, the tile's own.
function undoByKey() {
  if (!board.chosen) undoAndShow();
  else if (board.current.photos.some(({ decision }) => decision)) apply(board.current.photos, verdicts.undo);
  else say("This photo has no decision to undo.");
}

const MOVES = {
  ArrowRight: () => moveTo(tileAfter(board.current, 1)),
  ArrowLeft: () => moveTo(tileAfter(board.current, -1)),
  ArrowDown: () => moveTo(tileInNextRow(1)),
  ArrowUp: () => moveTo(tileInNextRow(-1)),
};
const VERDICT_KEYS = { k: "keep", r: "relabel", d: "drop", c: "other", p: "distinct" };
const ON_TILE = {
  ...Object.fromEntries(
    Object.entries(VERDICT_KEYS).map(([key, action]) => [key, (withRest) => decideByKey(action, withRest)]),
  ),
  u: undoByKey,
  x: (extend) => byId("viewer").open || toggleSelected(board.current, extend),
  v: () => (byId("viewer").open ? byId("viewer").close() : showLarge()),
};
const ON_SELECTION = { ...VERDICT_KEYS, u: "undo", Escape: "clear" };
const ANYWHERE = { n: nextUndecided, s: download, "/": () => byId("search").select() };

// A Latin letter counts as typed, and that of another script by its place on the keyboard.
function letterOf({ key, code }) {
  if (/^[ -~]$/.test(key)) return key.toLowerCase();
  return /^Key([A-Z])$/.exec(code)?.[1].toLowerCase() ?? key;
}

// The tile that the keys would act on is out of sight, so this key only marks one that is not.
function markVisible(event, key) {
  const visible = tilesOnPage().find(inView);
  if (!visible && key in MOVES) return; // The arrows scroll.
  event.preventDefault();
  if (visible) mark(visible);
  board.chosen = true;
  if (key in MOVES) return;
  const advice = visible ? "Now the first in view is marked." : "Scroll to it first.";
  say(`Nothing was changed: the marked photo was out of sight. ${advice}`);
}

function commandFor(key) {
  if (key in ANYWHERE) return ANYWHERE[key];
  if (selection.size && key in ON_SELECTION && !byId("viewer").open) return () => decideOnSelection(ON_SELECTION[key]);
  return null;
}

function onKey(event) {
  const key = (event.target.matches(".tile") && { Enter: "v", " ": "x" }[event.key]) || letterOf(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), select"))
    return;
  if (event.repeat && (key in ON_TILE || key in ANYWHERE || key === "Enter")) return event.preventDefault();
  if (byId("chooser").open || byId("next").open) return;
  const onTile = board.current && (MOVES[key] ?? ON_TILE[key]);
  const command = commandFor(key) ?? onTile;
  if (!command) return;
  if (command === onTile && !byId("viewer").open && !inView(board.current)) return markVisible(event, key);
  event.preventDefault();
  command(event.shiftKey);
}
