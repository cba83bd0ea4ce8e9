// Saving the decisions, what is known about that, and the commands that come next.

const FILE_NAME = "decisions.csv";
// A page never learns whether a download arrived, so only a file that it wrote itself is called saved.
const SAVINGS = {
  download: {
    status: "download requested",
    text: `The download of ${FILE_NAME} was requested. This page cannot see whether it arrived, so check your downloads.`,
  },
  written: { status: "saved", text: "Your decisions are saved in the file that you chose." },
};
let lastSaving = null;

function finishSaving(saving) {
  lastSaving = saving;
  markSaved();
  recompute();
  paint();
  showNextSteps();
}

function download() {
  const blob = new Blob([decisionsFile()], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(blob), download: FILE_NAME }).click();
  finishSaving(SAVINGS.download);
}

// Some browsers let a page write a file where the user chooses, and tell it whether that worked.
async function saveAs() {
  try {
    const file = await (await showSaveFilePicker({ suggestedName: FILE_NAME })).createWritable();
    await file.write(decisionsFile());
    await file.close();
    finishSaving(SAVINGS.written);
  } catch (error) {
    say(error.name === "AbortError" ? "Nothing was saved." : `Nothing was saved: ${error.message}`, true);
  }
}

function showNextSteps() {
  const unsaved = isUnsaved() && "Your latest decisions are not in a file yet.";
  byId("saving-state").textContent =
    unsaved || (lastSaving?.text ?? "The commands below read your decisions from a file.");
  const [kept] = document.querySelectorAll(".kept-count");
  byId("promise").textContent =
    `With these decisions, ${kept.textContent} of ${counted(photos.length, "photo")} are kept.`;
  paintList(
    byId("saving-warnings"),
    summaryWarnings(classCounts()).map(({ text }) => ({ text })),
  );
  byId("save-as").hidden = !window.showSaveFilePicker;
  say("");
  if (!byId("next").open) byId("next").showModal();
}

async function copyCommand(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    say("Copied.");
  } catch {
    say("The text is selected: copy it with the keyboard.");
  }
}

const unlistedDecided = () => [...unlisted.values()].filter(({ decision }) => decision);
const mayLoseDecisions = () => isUnsaved() || (unstored.size > 0 && lastSaving !== SAVINGS.written);

function paintNotice(id, count, noun, plural) {
  byId(id).hidden = !count;
  setText(byId(id).querySelector("strong"), counted(count, noun, plural));
}

function paintStatus() {
  const suspects = state.involved.filter(({ waiting }) => waiting);
  const done = suspects.filter((photo) => !isOpen(photo)).length;
  const others = state.involved.filter(({ waiting, decision }) => decision && !waiting).length;
  setText(
    byId("progress"),
    `${number(done)} of ${number(suspects.length)} decided${others ? `, and ${counted(others, "other")}` : ""}`,
  );
  setText(byId("saving"), isUnsaved() ? "not saved" : (lastSaving?.status ?? ""));
  setText(byId("suspect-count"), number(suspects.length));
  byId("undo").disabled = !steps.length;
  paintNotice("set-aside", state.setAside.length, "decision");
  paintNotice("unlisted", unlistedDecided().length, "decision is", "decisions are");
}

function listenToSaving() {
  const listeners = {
    save: download,
    download,
    "save-as": saveAs,
    "next-steps": showNextSteps,
    restore: () => apply(state.setAside, (subject) => stored.get(subject).decision),
    forget: () => {
      forgetSetAside();
      paint();
    },
    "remove-unlisted": () => apply(unlistedDecided(), verdicts.undo),
  };
  for (const [id, listener] of Object.entries(listeners)) byId(id).addEventListener("click", listener);
  window.addEventListener("beforeunload", (event) => {
    if (mayLoseDecisions()) event.preventDefault();
  });
}
