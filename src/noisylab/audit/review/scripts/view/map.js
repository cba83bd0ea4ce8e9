// The map of the features: a point for each photo, in the colour of its class.

const PALETTE = [
  "#3b6fd4",
  "#e8a317",
  "#e5533d",
  "#2aa79b",
  "#4c9a2a",
  "#ee7fb0",
  "#9357e0",
  "#7fb8f0",
  "#9c6b4e",
  "#858b96",
];
const MAP_MARGIN = 18;
const MOST_NAMES = 20; // Of classes, on the map and in its legend.
const NAME_CELL = 70; // A class's name stands in the square of this side that has most of its points.
const LAYERS = 8;
const map = {
  window: null, // [left, top, right, bottom] of the part that is shown, or null for the whole.
  layers: null, // The photos from the most to the least typical, so that the odd ones are drawn on top.
};

function classColours() {
  const colourAt = (place) => PALETTE[place] ?? `hsl(${(place * 137.5) % 360} 62% ${[42, 55, 66][place % 3]}%)`;
  const places = new Map([...new Set([...givenClasses, ...state.classes.keys()])].map((name, place) => [name, place]));
  return new Map(
    [...state.classes].map(([name, members]) => [
      name,
      colourAt(places.get(members.includes(name) ? name : members[0])),
    ]),
  );
}

// Converts between the map's own units and pixels of the canvas.
function mapScale() {
  const { clientWidth: width, clientHeight: height } = byId("plot");
  const [left, top, right, bottom] = map.window ?? [0, 0, data.map.side, data.map.side];
  const [across, down] = [(width - 2 * MAP_MARGIN) / (right - left), (height - 2 * MAP_MARGIN) / (bottom - top)];
  const toPixels = ([x, y]) => [MAP_MARGIN + (x - left) * across, MAP_MARGIN + (y - top) * down];
  const toMap = ([x, y]) => [left + (x - MAP_MARGIN) / across, top + (y - MAP_MARGIN) / down];
  return { width, height, toPixels, toMap, placeOf: ({ index }) => toPixels([data.map.x[index], data.map.y[index]]) };
}

function drawPoints(pen, { placeOf }, colours) {
  const sorted = (map.layers ??= photos.toSorted((first, second) => typicality(second) - typicality(first)));
  const radius = clamped(90 / Math.sqrt(photos.length), 1, 4) * (map.window ? 1.4 : 1);
  const size = Math.ceil(sorted.length / LAYERS);
  for (let start = 0; start < sorted.length; start += size) {
    for (const [name, own] of grouped(sorted.slice(start, start + size), labelNow)) {
      pen.fillStyle = pen.strokeStyle = colours.get(name);
      pen.globalAlpha = board.filters.class && name !== board.filters.class ? 0.12 : 0.85;
      for (const photo of own) drawPoint(pen, placeOf(photo), radius, state.outcomeOf(photo).reason);
    }
  }
  pen.globalAlpha = 1;
}

// A photo that is left out is a ring. Tiny points are squares, which are much quicker to draw.
function drawPoint(pen, [x, y], radius, isLeftOut) {
  if (radius < 1.5) return pen[isLeftOut ? "strokeRect" : "fillRect"](x - radius, y - radius, 2 * radius, 2 * radius);
  pen.beginPath();
  pen.arc(x, y, isLeftOut ? radius - 0.5 : radius, 0, 2 * Math.PI);
  pen[isLeftOut ? "stroke" : "fill"]();
}

// Each large class is named on the map, so that colour is not the only sign. No name covers another.
function drawNames(pen, { placeOf }, classes) {
  const { color, backgroundColor, fontFamily } = getComputedStyle(byId("plot"));
  Object.assign(pen, {
    font: `600 13px ${fontFamily}`,
    textAlign: "center",
    textBaseline: "middle",
    fillStyle: color,
    strokeStyle: backgroundColor,
    lineWidth: 4,
    lineJoin: "round",
  });
  const taken = [];
  for (const own of classes.slice(0, MOST_NAMES)) {
    const name = labelNow(own[0]);
    const [densest] = largestFirst(
      grouped(own.map(placeOf), ([x, y]) => Math.round(x / NAME_CELL) * 1e5 + Math.round(y / NAME_CELL)),
    );
    const [x, y] = [0, 1].map((axis) => densest.reduce((sum, place) => sum + place[axis], 0) / densest.length);
    const half = pen.measureText(name).width / 2;
    if (taken.some((other) => Math.abs(other.x - x) < other.half + half + 4 && Math.abs(other.y - y) < 16)) continue;
    taken.push({ x, y, half });
    pen.strokeText(name, x, y);
    pen.fillText(name, x, y);
  }
}

// The legend lists the classes of the region, or of the whole map. A click shows one class alone.
function showLegend(classes, colours) {
  const chips = classes
    .filter((own, place) => place < MOST_NAMES || labelNow(own[0]) === board.filters.class)
    .map((own) => {
      const name = labelNow(own[0]);
      const isCurrent = name === board.filters.class;
      const node = chip(name, own.length, addressWith({ class: isCurrent ? "" : name }), isCurrent);
      node.prepend(element("i", { style: `background: ${colours.get(name)}` }));
      return node;
    });
  const more = classes.length - chips.length;
  byId("legend").replaceChildren(...chips, more ? `and ${counted(more, "more class", "more classes")}` : "");
}

function showMap() {
  const [canvas, scale, colours] = [byId("points"), mapScale(), classColours()];
  const { region } = board.filters;
  Object.assign(canvas, { width: scale.width * devicePixelRatio, height: scale.height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  drawPoints(pen, scale, colours);
  if (data.labelled) {
    const classes = largestFirst(grouped(photos, labelNow));
    drawNames(pen, scale, classes);
    showLegend(region ? largestFirst(grouped(photos.filter(regionMatcher(region)), labelNow)) : classes, colours);
  }
  drawOutline(cornersOf(region).map(scale.toPixels));
  byId("zoom-in").disabled = !region;
  byId("zoom-out").disabled = !map.window;
}

const drawOutline = (corners) =>
  byId("outline").setAttribute("points", corners.filter((corner) => corner.every(Number.isFinite)).join(" "));

function zoomToRegion() {
  const corners = cornersOf(board.filters.region);
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
  map.window = [Math.min(...xs) - 1, Math.min(...ys) - 1, Math.max(...xs) + 1, Math.max(...ys) + 1];
  showMap();
}

function zoomOut() {
  map.window = null;
  showMap();
}
