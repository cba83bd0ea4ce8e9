// The dialog that asks for a class: a new label for some photos, or a new name for a class.

const FEW_CLASSES = 12;
const MOST_BUTTONS = 60;
const MOST_PICTURES = 9;
let question = null; // { title, caption, pictured, names, offer, newText, refusal, then }

// As `spell` in class_names.py.
const spelled = (text) =>
  text
    .normalize()
    .replace(/[\p{Cc}\s]+/gu, " ")
    .replace(/^[ \u200b\u200e\u200f\u2060]+|[ \u200b\u200e\u200f\u2060]+$/g, "");

function ask(asked) {
  question = asked;
  byId("chooser").querySelector("h2").textContent = asked.title;
  const pictures = element("div", {}, ...asked.pictured.slice(0, MOST_PICTURES).map((photo) => pictureOf(photo)));
  byId("chosen").replaceChildren(pictures, element("p", { className: "note" }, asked.caption));
  byId("class-name").value = "";
  listClasses();
  byId("chooser").showModal();
  // A phone's keyboard would cover the few buttons that there are.
  const tapping = asked.names.length <= FEW_CLASSES && matchMedia("(pointer: coarse)").matches;
  byId(tapping ? "class-buttons" : "class-name").focus();
}

function chooseClassFor(chosen, then) {
  if (!data.labelled) return;
  const isOne = chosen.length === 1;
  ask({
    title: isOne ? "Which class is this?" : `Which class are these ${number(chosen.length)} photos?`,
    caption: isOne ? `${fileName(chosen[0].path)} is labelled ${labelNow(chosen[0])}.` : "",
    pictured: chosen,
    names: [...state.classes.keys()],
    offer: (name) => name,
    newText: (name) => `Add the class “${name}”`,
    refusal: (name) =>
      state.renames.has(name) && `“${name}” is the former name of ${finalName(name)}, so no new class can have it.`,
    then,
  });
}

function chooseNameFor(name) {
  ask({
    title: `Rename or merge ${name}`,
    caption: "Type a new name, or choose the class that it should join. No folder is renamed.",
    pictured: typicalOf(name),
    names: [...state.classes.keys()].filter((other) => other !== name),
    offer: (other) => `Merge into ${other}`,
    newText: (newName) => `Rename to “${newName}”`,
    refusal: (newName) => newName === name && "That is its name already.",
    isRenaming: true,
    then: (newName) => renameClass(name, newName),
  });
}

// The classes that fit what is typed, in tiers from the best fit down.
function fittingClasses(typed) {
  const lower = typed.toLowerCase();
  const tests = [
    (name) => name === typed,
    (name) => name.toLowerCase() === lower,
    (name) => name.toLowerCase().startsWith(lower),
    (name) => name.toLowerCase().includes(lower),
  ];
  return tests.map((test) => question.names.filter(test)).filter((names) => names.length);
}

function listClasses() {
  const typed = spelled(byId("class-name").value);
  const names = [...new Set(fittingClasses(typed).flat())];
  const button = (name, properties, ...content) =>
    element("button", { type: "button", onclick: () => choose(name), ...properties }, ...content);
  const buttons = names.slice(0, MOST_BUTTONS).map((name) => {
    const pictures = typicalOf(name)
      .slice(0, 1)
      .map((photo) => Object.assign(pictureOf(photo), { alt: "" }));
    return button(name, {}, ...pictures, question.offer(name));
  });
  const isNew = typed && !question.names.includes(typed);
  const refusal = isNew && question.refusal(typed);
  if (isNew && !refusal) buttons.push(button(typed, { id: "new-name" }, question.newText(typed)));
  byId("class-buttons").replaceChildren(...buttons);
  const more =
    names.length > MOST_BUTTONS ? `${MOST_BUTTONS} of ${number(names.length)} classes. Type to find others.` : "";
  byId("choice-note").textContent =
    refusal || (names.length || question.isRenaming ? more : "There is no such class yet.");
}

// Enter never adds a class, since the name may be a slip. When renaming, it merges only on a class's whole name.
function chooseTyped(event) {
  event.preventDefault();
  const typed = spelled(byId("class-name").value);
  const [best = []] = fittingClasses(typed);
  if (question.isRenaming) {
    if (typed && !question.refusal(typed)) choose(typed);
  } else if (best.length === 1) choose(best[0]);
  else if (best.length)
    byId("choice-note").textContent = `${number(best.length)} classes fit. Choose one, or type more.`;
}

function choose(name) {
  byId("chooser").close();
  question.then(name);
}
