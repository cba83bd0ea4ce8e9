// Choosing a region of the map: by drawing around it, by a click or tap, or with the keyboard.

const SPOT_RADIUS = 28; // Of the region that a click chooses, in pixels.
const CORNER_GAP = 6;
const MOST_CORNERS = 40;
const HOVER_REACH = 10;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const lasso = {
  trail: null, // The corners that are being drawn, in pixels.
  spot: null, // { centre, radius } of the circle that the keyboard moves.
  hovered: null,
};

const distance = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]);

function circle([x, y], radius) {
  return Array.from({ length: 16 }, (_, step) => [
    x + radius * Math.cos((step * Math.PI) / 8),
    y + radius * Math.sin((step * Math.PI) / 8),
  ]);
}

function pointerAt({ clientX, clientY }) {
  const { left, top } = byId("points").getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function chooseRegion(corners) {
  const every = Math.ceil(corners.length / MOST_CORNERS);
  const region = corners
    .filter((_, place) => place % every === 0)
    .flatMap(mapScale().toMap)
    .map(Math.round)
    .join("_");
  history.pushState(null, "", addressWith({ region }));
  showBoard();
  say(`${counted(board.tiles.length, "photo")} in this region, shown below the map.`);
}

// Shows the picture of the point under the mouse.
function hover(pointer) {
  const { placeOf, width, height } = mapScale();
  let [nearest, reach] = [null, HOVER_REACH];
  for (const photo of pointer ? photos : []) {
    const gap = distance(placeOf(photo), pointer);
    if (gap < reach) [nearest, reach] = [photo, gap];
  }
  const preview = byId("preview");
  preview.hidden = !nearest;
  if (!nearest) return;
  if (nearest !== lasso.hovered)
    preview.replaceChildren(pictureOf(nearest), element("span", {}, describeOutcome(nearest)[0]));
  lasso.hovered = nearest;
  const [x, y] = pointer;
  preview.style.left = `${x > width / 2 ? x - preview.offsetWidth - 14 : x + 14}px`;
  preview.style.top = `${clamped(y - preview.offsetHeight / 2, 0, height - preview.offsetHeight)}px`;
}

function onMapPress(event) {
  if (event.button) return;
  byId("plot").setPointerCapture(event.pointerId);
  lasso.trail = [pointerAt(event)];
  hover(null);
}

function onMapMove(event) {
  const pointer = pointerAt(event);
  if (!lasso.trail) return hover(pointer);
  if (distance(pointer, lasso.trail.at(-1)) >= CORNER_GAP) lasso.trail.push(pointer);
  drawOutline(lasso.trail);
}

// A click gives a circle. A straight drag encloses nothing, so it gives the box that it spans.
function regionOf(trail) {
  const [start, end] = [trail[0], trail.at(-1)];
  if (trail.every((corner) => distance(corner, start) < 2 * CORNER_GAP)) return circle(start, SPOT_RADIUS);
  const detour = (corner) => distance(start, corner) + distance(corner, end) - distance(start, end);
  const isStraight = trail.every((corner) => detour(corner) < 0.04 * distance(start, end));
  return isStraight ? [start, [end[0], start[1]], end, [start[0], end[1]]] : trail;
}

function onMapRelease(event) {
  const { trail } = lasso;
  lasso.trail = null;
  if (trail && event.type === "pointerup") chooseRegion(regionOf(trail));
  else if (trail) showMap();
}

function onMapKey(event) {
  const { width, height } = mapScale();
  const spot = (lasso.spot ??= { centre: [width / 2, height / 2], radius: SPOT_RADIUS });
  const [across, down] = lookUp(ARROWS, event.key) ?? [0, 0];
  const growth = lookUp({ "+": 1.25, "=": 1.25, "-": 0.8 }, event.key);
  if (event.ctrlKey || event.metaKey || event.altKey || !(across || down || growth || event.key === "Enter")) return;
  event.preventDefault();
  event.stopPropagation();
  spot.radius = clamped(spot.radius * (growth ?? 1), CORNER_GAP, width);
  spot.centre = [
    clamped(spot.centre[0] + (across * spot.radius) / 2, 0, width),
    clamped(spot.centre[1] + (down * spot.radius) / 2, 0, height),
  ];
  (event.key === "Enter" ? chooseRegion : drawOutline)(circle(spot.centre, spot.radius));
}

function listenToMap() {
  const listeners = {
    pointerdown: onMapPress,
    pointermove: onMapMove,
    pointerup: onMapRelease,
    pointercancel: onMapRelease,
    pointerleave: () => hover(null),
    keydown: onMapKey,
  };
  for (const [type, listener] of Object.entries(listeners)) byId("plot").addEventListener(type, listener);
  byId("zoom-in").addEventListener("click", zoomToRegion);
  byId("zoom-out").addEventListener("click", zoomOut);
  const redraw = () => board.filters.view === "map" && showMap();
  window.addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}
