// The overview: the suspects by kind, by class and by confusion. Each number leads to that many photos.

const MATRIX_CLASSES = 24; // With more classes than this, the matrix shows those that are confused most.
const SHADES = 5;

const countLink = (count, filters) => (count ? element("a", { href: addressFor(filters) }, number(count)) : "0");
const rowOf = (name, ...cells) => element("tr", {}, element("th", { scope: "row", title: name }, name), ...cells);

function showTotals(suspects) {
  for (const link of byId("totals").querySelectorAll("a")) {
    const { kind } = link.dataset;
    link.firstChild.textContent = number(suspects.filter((KINDS[kind] ?? HELD_OUT).fits).length);
  }
}

function showClassTable(suspects) {
  const [all, flagged] = [photos, suspects].map((list) => grouped(list, labelNow));
  const rows = [...state.classes.keys()].map((name) => {
    const ofKind = (kind) =>
      countLink((flagged.get(name) ?? []).filter(KINDS[kind].fits).length, { kind, class: name });
    const rename = element(
      "button",
      { type: "button", className: "quiet", ariaLabel: `Rename or merge ${name}` },
      "Rename or merge",
    );
    rename.addEventListener("click", () => chooseNameFor(name));
    const cells = [
      countLink(all.get(name)?.length, { view: "photos", class: name }),
      ofKind("label"),
      ofKind("image"),
      rename,
    ];
    return rowOf(name, ...cells.map((cell) => element("td", {}, cell)));
  });
  byId("classes").tBodies[0].replaceChildren(...rows);
}

function showMatrix(suspects) {
  const [counts, involved, unflagged] = [new Map(), new Map(), new Map()];
  for (const [label, { all }] of givenSizes) add(unflagged, finalName(label), all);
  for (const photo of suspects.filter((one) => rivalOf(one, null, state.renames))) {
    add(counts, KINDS.label.groupOf(photo));
    add(unflagged, finalName(photo.label), -1);
    for (const label of [photo.label, photo.looksLike]) add(involved, finalName(label));
  }
  const all = [...state.classes.keys()];
  const chosen = all
    .toSorted((first, second) => (involved.get(second) ?? 0) - (involved.get(first) ?? 0))
    .slice(0, MATRIX_CLASSES);
  const names = all.filter((name) => chosen.includes(name));
  const most = [...counts.values()].reduce((first, second) => Math.max(first, second), 1);
  const cell = (label, rival) => {
    if (label === rival) return element("td", { className: "same" }, number(unflagged.get(label) ?? 0));
    const group = confusion(label, rival);
    const count = counts.get(group);
    return count
      ? element(
          "td",
          { className: `heat${Math.ceil((SHADES * count) / most)}` },
          countLink(count, { kind: "label", group }),
        )
      : element("td");
  };
  const headings = names.map((name) => element("th", { scope: "col", title: name }, element("span", {}, name)));
  byId("matrix").tHead.replaceChildren(element("tr", {}, element("td"), ...headings));
  byId("matrix").tBodies[0].replaceChildren(
    ...names.map((label) => rowOf(label, ...names.map((rival) => cell(label, rival)))),
  );
  byId("matrix-cut").textContent =
    names.length < all.length ? `These are the ${names.length} classes that are confused most.` : "";
}

function showOverview() {
  const suspects = photos.filter(({ waiting }) => waiting);
  showTotals(suspects);
  if (!data.labelled) return;
  showClassTable(suspects);
  showMatrix(suspects);
}
