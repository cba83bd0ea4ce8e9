// Deciding on one tile or on a selection of photos, and saying what came of it.

const selection = new Set();
let selectionAnchor = null; // The tile from which Shift extends the selection.
let messageTimer;

function say(text, urgent = false) {
  const message = byId("message");
  if (!text && !message.textContent) return;
  Object.assign(message, { textContent: text, className: urgent ? "urgent" : "" });
  message.togglePopover(false); // Shown anew, it lies over an open dialog.
  message.togglePopover(Boolean(text));
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.togglePopover(false), urgent ? 15000 : 6000);
}

function warningsAbout(changed) {
  const lost = [
    ...grouped(
      changed.filter(({ family }) => state.lost.has(family)),
      ({ family }) => family,
    ).values(),
  ];
  const others = lost.length > 1 ? ` and ${counted(lost.length - 1, "other picture")}` : "";
  const offTopic = changed.filter((one) => one.problem && state.outcomeOf(one).note === "off_topic").length;
  return [
    lost.length && `No copy is left of ${lost[0][0].path}${others}.`,
    offTopic && `${counted(offTopic, "photo that looks", "photos that look")} off topic will now be kept.`,
    unstored.size && isUnsaved() && "This browser cannot keep your decisions. Save them before you close the page.",
  ].filter(Boolean);
}

// Shows the effect of decisions on the `changed` subjects. Every tile names classes, so a new name redraws them all.
function report(text, changed) {
  const urgent = warningsAbout(changed);
  if (changed.some((subject) => "name" in subject)) followRenaming(changed);
  else {
    if (byId("filters").elements.class.length !== state.classes.size + 1) showFilters();
    if (board.filters.view === "map") showMap();
    if (board.filters.view === "overview") showOverview();
    paint();
  }
  say([text, ...urgent].filter(Boolean).join(" "), urgent.length > 0);
}

function followRenaming(changed) {
  const shown = board.filters.class;
  if (shown && !state.classes.has(shown)) {
    const subject = changed.find((one) => "name" in one);
    history.replaceState(null, "", addressWith({ class: finalName(subject.name), group: "" }));
  }
  showBoard();
}

function apply(subjects, verdictFor) {
  const changed = decide(subjects, verdictFor);
  report(changed.length > 1 ? `${counted(changed.length, "decision")} changed.` : "", changed);
}

function undoLast() {
  const undone = undoStep();
  const what =
    undone.length === 1 ? (undone[0].path ?? undone[0].name ?? undone[0].cell) : counted(undone.length, "decision");
  report(undone.length ? `Undone: ${what}.` : "There is nothing to undo.", undone);
  return undone;
}

// Of several photos, those that have the label already stay as they are, and so do dropped ones among others. An
// undecided duplicate of another of them stays out, since a decision would bring the picture in twice.
function relabelAll(chosen, labelFor) {
  const present = new Set(chosen.every(isDropped) ? chosen : chosen.filter((photo) => !isDropped(photo)));
  const isSpare = (photo) => !photo.decision && state.outcomeOf(photo).reason && present.has(photo.partner);
  const changes = (photo) => labelFor(photo) && (isDropped(photo) || labelFor(photo) !== labelNow(photo));
  const due = [...present].filter((photo) => changes(photo) && !isSpare(photo));
  const changed = decide(due, (photo) => asClass(photo, labelFor(photo)));
  const spared = chosen.length - changed.length;
  report(
    `${counted(changed.length, "photo")} relabelled.${spared ? ` ${counted(spared, "other")} did not change.` : ""}`,
    changed,
  );
}

// Gives the button's verdict to a tile. `then` follows once it is given, which for "other" is after a dialog.
function decideOnTile(tile, action, then = () => {}) {
  const finish = (verdictFor) => {
    apply(tile.photos, verdictFor);
    then();
  };
  if (action === "other") chooseClassFor(tile.photos, (name) => finish((photo) => asClass(photo, name)));
  else finish(verdicts[action]);
}

function decideOnSelection(action) {
  const chosen = [...selection];
  if (action === "other") {
    return chooseClassFor(chosen, (name) => {
      selection.clear();
      relabelAll(chosen, () => name);
    });
  }
  selection.clear();
  if (action === "relabel") relabelAll(chosen, suggestionFor);
  else if (action === "distinct")
    apply(
      chosen.filter(({ family }) => family),
      verdicts.distinct,
    );
  else if (action === "clear") paint();
  else apply(chosen, action === "keep" ? keptAsItIs : verdicts[action]);
}

function toggleSelected(tile, extend = false) {
  const places = [extend && board.tiles.includes(selectionAnchor) ? selectionAnchor : tile, tile].map((one) =>
    board.tiles.indexOf(one),
  );
  const range = board.tiles.slice(Math.min(...places), Math.max(...places) + 1);
  const change = tile.photos.every((photo) => selection.has(photo)) ? "delete" : "add";
  for (const photo of range.flatMap((one) => one.photos)) selection[change](photo);
  selectionAnchor = tile;
  paint();
}

function selectAll(section) {
  for (const photo of selectableIn(section)) selection.add(photo);
  paint();
}

function paintSelection() {
  const [bar, chosen] = [byId("selection"), [...selection]];
  bar.hidden = !chosen.length;
  document.body.classList.toggle("selecting", chosen.length > 0);
  if (bar.hidden) return;
  const heldOut = chosen.filter(isHeldOut).length;
  setText(
    bar.querySelector("output"),
    `${number(chosen.length)} selected${heldOut ? `, ${number(heldOut)} of them validation or test` : ""}`,
  );
  bar.querySelector('[data-do="relabel"]').hidden = !chosen.some(suggestionFor);
  bar.querySelector('[data-do="distinct"]').hidden = !chosen.every(({ family }) => family);
  bar.querySelector('[data-do="undo"]').hidden = !chosen.some(({ decision }) => decision);
}

// Renames the class with this final name, or merges it into the class that has the new name already.
function renameClass(name, newName) {
  const what = state.classes.has(newName) ? `${name} is merged into ${newName}.` : `${name} is now called ${newName}.`;
  report(
    what,
    decide(state.classes.get(name).map(classAt), (subject) => renaming(subject.name, newName)),
  );
}
