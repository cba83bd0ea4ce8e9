// The large view: a photo beside its duplicates, and typical photos of the classes in question.

const SIDE_BY_SIDE = 4;

function drawTypical(name, role) {
  const pictures = typicalOf(name).map((photo) => pictureOf(photo));
  const note = element("p", { className: "note" }, "This class has no photo without a finding.");
  const heading = element("h3", {}, `Typical of ${name} `, element("small", {}, role));
  return element("section", {}, heading, ...(pictures.length ? pictures : [note]));
}

function drawLarge(own) {
  const node = drawTile({ photos: own }, true);
  const image = node.querySelector("img");
  const source = element("li", {}, "Opening the file…");
  node.querySelector(".facts").append(source);
  image.addEventListener("load", () => {
    const link = element(
      "a",
      { href: image.src, target: "_blank" },
      `Open the file (${image.naturalWidth} × ${image.naturalHeight} px)`,
    );
    source.replaceChildren(image.src.startsWith("data:") ? "A thumbnail: the browser cannot show the file." : link);
  });
  image.addEventListener("missing", () => source.replaceChildren("The browser cannot show the file."));
  return node;
}

function showLarge() {
  const tile = board.current;
  const [photo] = tile.photos;
  const others = [...new Set([photo.partner, ...(families.get(photo.family) ?? [])])].filter(
    (one) => one && one !== photo,
  );
  const nodes = [tile.photos, ...others.slice(0, SIDE_BY_SIDE - 1).map((one) => [one])].map(drawLarge);
  nodes[0].classList.toggle("current", others.length > 0);
  byId("large").replaceChildren(...nodes);
  const classes = [
    [finalName(photo.label), "given"],
    [suggestionFor(photo), "suggested"],
  ].filter(([name]) => name);
  byId("typical").replaceChildren(...classes.map(([name, role]) => drawTypical(name, role)));
  const place = `${number(tile.section.tiles.indexOf(tile) + 1)} of ${number(tile.section.tiles.length)}`;
  byId("viewer")
    .querySelector("h2")
    .replaceChildren(`${tile.section.title} `, element("small", {}, place));
  nodes.forEach(paintTile);
  if (byId("viewer").open) byId("large").focus();
  else byId("viewer").showModal();
}
