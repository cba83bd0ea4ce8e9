// A photo's picture: its thumbnail in this page, or its file in the folder.

const NO_PICTURE = -1;
// The thumbnails are one long text, which is cut only when a picture is shown. So their size hardly slows the start.
const thumbnailText = byId("thumbnails").firstChild;

function thumbnailOf({ index }) {
  const place = data.pictures[index];
  if (place === NO_PICTURE) return null;
  const start = data.pictureEnds[place - 1] ?? 0;
  return `data:image/jpeg;base64,${thumbnailText.substringData(start, data.pictureEnds[place] - start)}`;
}

// Where the file may be: beside this page as it was, or at its place on the machine that made the audit.
function addressesOf(photo) {
  const path = photo.path.toWellFormed().split("/").map(encodeURIComponent).join("/");
  return location.protocol === "file:" ? data.roots.map((root) => `${root}/${path}`) : [];
}

const deepPhotos = new Set(data.deep);

// An image that shows the first of its sources that loads, and fires "missing" if none does. `large` prefers the file,
// unless that has 16-bit values, which a browser would show without the dataset's value range.
function pictureOf(photo, large = false) {
  const small = thumbnailOf(photo);
  const files = !small || (large && !deepPhotos.has(photo.index)) ? addressesOf(photo) : [];
  const sources = [...files, ...(small ? [small] : [])];
  const image = element("img", {
    alt: photo.path,
    decoding: "async",
    loading: small || large ? "eager" : "lazy",
    draggable: false,
  });
  const tryNext = () => {
    if (sources.length) image.src = sources.shift();
    else {
      Object.assign(image, { alt: "No picture", className: "missing" });
      queueMicrotask(() => image.dispatchEvent(new Event("missing", { bubbles: true })));
    }
  };
  image.addEventListener("error", tryNext);
  tryNext();
  return image;
}

const typicalPhotos = new Map(data.typical);

// The most typical photos of the class with this final name.
function typicalOf(name) {
  const indices = (state.classes.get(name) ?? []).map((label) => typicalPhotos.get(label)).find(Boolean) ?? [];
  return indices.map((index) => photos[index]);
}
