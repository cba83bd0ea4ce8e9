// The mouse, the address bar and other tabs; and the start.

// Shows another view from its top, with the toolbar where it is or at the window's edge.
function go(address) {
  if (address !== (location.hash || "#")) history.pushState(null, "", address);
  showSummarySheet(false);
  showBoard();
  say("");
  scrollTo(0, Math.min(scrollY, byId("top").offsetHeight));
}

function onFilter({ target }) {
  history.pushState(null, "", addressWith({ [target.name]: target.value, group: "" }));
  showBoard();
}

// A search looks through every photo, whatever the view. Back leaves it as a whole, and not letter by letter.
function onSearch({ target }) {
  const address = addressFor({ view: "photos", search: target.value });
  history[board.filters.search ? "replaceState" : "pushState"](null, "", address);
  go(address);
}

// A click neither scrolls nor moves on, so another one in the same place meets the same photo.
function onTileClick(tile, action, event) {
  if (tile.section) {
    mark(tile);
    board.chosen = true;
    tile.node.focus({ preventScroll: true });
  }
  if (action === "select" || (action === "view" && tile.section && (selection.size || event.shiftKey)))
    toggleSelected(tile, event.shiftKey);
  else if (action === "view" && tile.section) showLarge();
  else if (action === "other" || action in verdicts) decideOnTile(tile, action);
}

// On a narrow screen, the summary is a sheet that opens from a bar at the foot.
function showSummarySheet(open) {
  byId("result").classList.toggle("open", open);
  byId("result-toggle").ariaExpanded = open;
}

function onClick(event) {
  const { target } = event;
  const { do: action, step, close, copy } = target.closest("button, input")?.dataset ?? {};
  const [link, tile, section] = ['a[href^="#"]', ".tile", ".section"].map((selector) => target.closest(selector));
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link.getAttribute("href"));
  } else if (tile) onTileClick(tileAt.get(tile), action, event);
  else if (action === "select-all") selectAll(sectionAt.get(section));
  else if (action) decideOnSelection(action);
  else if (step) moveTo(tileAfter(board.current, Number(step)));
  else if (close !== undefined) target.closest("dialog").close();
  else if (copy !== undefined) copyCommand(target);
}

// The first click of a double one may open or close a dialog, and the second would land on what appears.
let firstClicked = null;
function swallowStrayClick(event) {
  if (event.detail < 2) firstClicked = event.target;
  if (event.target === firstClicked) return;
  event.preventDefault();
  event.stopPropagation();
}

let catchingUp;
function onOtherTab({ key }) {
  readEntry(key);
  clearTimeout(catchingUp);
  catchingUp = setTimeout(() => {
    const names = [...state.renames].join();
    recompute();
    if (names === [...state.renames].join()) paint();
    else showBoard();
  }, 30);
}

findPartners();
loadDecisions();
byId("filters").elements.outcome.append(...Object.entries(OUTCOMES).map(([key, { name }]) => new Option(name, key)));
byId("help").open = !isNarrow();
showBoard();

listenToMap();
listenToSaving();
document.addEventListener("keydown", onKey);
document.addEventListener("click", swallowStrayClick, { capture: true });
document.addEventListener("click", onClick);
byId("undo").addEventListener("click", undoLast);
byId("rename").addEventListener("click", () => chooseNameFor(board.filters.class));
byId("result-toggle").addEventListener("click", () => showSummarySheet(!byId("result").matches(".open")));
byId("filters").addEventListener("input", onFilter);
byId("search").addEventListener("input", onSearch);
byId("search").form.addEventListener("submit", (event) => {
  event.preventDefault();
  moveTo(board.current);
});
byId("sections").addEventListener("missing", () => (byId("missing").hidden = false));
byId("class-name").addEventListener("input", listClasses);
byId("choice").addEventListener("submit", chooseTyped);
byId("viewer").addEventListener("close", () => byId("large").replaceChildren());
window.addEventListener("storage", onOtherTab);
window.addEventListener("popstate", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  showBoard();
});
