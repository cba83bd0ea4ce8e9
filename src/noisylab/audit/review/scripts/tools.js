// Small tools that the other scripts share.

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en").format;
const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const clamped = (value, low, high) => Math.max(low, Math.min(value, high));
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);
const add = (counts, key, step = 1) => counts.set(key, (counts.get(key) ?? 0) + step);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

// Text that stays the same is not set again, so the browser has nothing to lay out or to announce.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

// The values of a Map of lists, the longest first.
const largestFirst = (groups) => [...groups.values()].sort((first, second) => second.length - first.length);
