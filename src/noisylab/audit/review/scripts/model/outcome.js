// From findings and decisions to each photo's outcome. This is the twin of audit/outcome/rules.py, which explains the
// rules. One table of cases tests both.

const outcome = (label, reason = "", other = "", note = "") => ({ label, reason, other, note });
const keepsImage = (decision) => decision?.action === "keep" || decision?.damage === "keep";
const isDropped = (photo) => photo.decision?.action === "drop";
const isInFamily = (photo) => photo.family > 0 && photo.decision?.duplicate !== "no";
const renamed = (label, renames) => renames.get(label) ?? label;
const labelAfter = (photo, decision, renames) =>
  renamed(decision?.action === "relabel" ? decision.label : photo.label, renames);

// The class that the photo looks like, unless a decision or the merging of the two classes has settled that.
function rivalOf(photo, decision, renames) {
  if (decision || !photo.looksLike) return "";
  const rival = renamed(photo.looksLike, renames);
  return rival === renamed(photo.label, renames) ? "" : rival;
}

const isImageSettled = (photo, decision) => Boolean(decision) && (keepsImage(decision) || photo.problem === OFF_TOPIC);

function certainFinding(photo, decision, renames) {
  const rival = photo.labelCertain && rivalOf(photo, decision, renames);
  if (rival) return outcome(labelAfter(photo, decision, renames), "label", rival);
  if (!photo.imageCertain || isImageSettled(photo, decision)) return null;
  return outcome(labelAfter(photo, decision, renames), "image", photo.problem);
}

// By family, the member that stands for the picture.
function leadsOf(list, renames) {
  const doubtOn = (photo, decision = photo.isCopy ? null : photo.decision) =>
    certainFinding(photo, decision, renames) ? 2 : Number(Boolean(rivalOf(photo, decision, renames)));
  const compare = (first, second) =>
    first.rank - second.rank ||
    doubtOn(first) - doubtOn(second) ||
    first.isCopy - second.isCopy ||
    !first.decision - !second.decision ||
    second.size - first.size;
  const leads = new Map();
  for (const photo of list.filter(isInFamily)) {
    if (!leads.has(photo.family) || compare(photo, leads.get(photo.family)) < 0) leads.set(photo.family, photo);
  }
  return leads;
}

function strictestOfGroups(list) {
  const strictest = new Map();
  for (const photo of list) {
    if (photo.group && photo.rank < (strictest.get(photo.group)?.rank ?? Infinity)) strictest.set(photo.group, photo);
  }
  return strictest;
}

// This runs after every key press, so it works only through the `involved` photos. Every other photo is kept under
// its label, and counts only through `sizes`, which has each class's size before any decision.
function resultOf(list, sizes, renames) {
  const involved = list.filter(
    (photo) => photo.decision || photo.looksLike || photo.problem || photo.family || photo.group,
  );
  const present = involved.filter((photo) => !isDropped(photo));
  const [leads, strictest] = [leadsOf(present, renames), strictestOfGroups(present)];
  const leadOf = (photo) => (isInFamily(photo) ? leads.get(photo.family) : photo);
  const found = new Array(list.length);
  const pictures = new Map();
  for (const [label, { training }] of sizes) add(pictures, renamed(label, renames), training);
  for (const photo of involved) {
    if (!isHeldOut(photo)) add(pictures, renamed(photo.label, renames), -1);
    if (isDropped(photo)) found[photo.index] = outcome(renamed(photo.label, renames), "dropped");
  }

  const doubted = [];
  for (const photo of present) {
    const { decision, index } = photo;
    const [lead, label] = [leadOf(photo), labelAfter(photo, decision, renames)];
    const isCopy = lead !== photo && !decision;
    if (lead.rank < photo.rank) found[index] = outcome(label, "held_out_duplicate", lead);
    else if (strictest.get(photo.group)?.rank < photo.rank)
      found[index] = outcome(label, "held_out_group", strictest.get(photo.group));
    else if (isHeldOut(photo)) found[index] = outcome(label);
    else {
      found[index] =
        certainFinding(photo, decision, renames) ?? (isCopy ? outcome(label, "duplicate", lead) : outcome(label));
      if (isCopy && (label === labelAfter(lead, null, renames) || label === labelAfter(lead, lead.decision, renames)))
        continue;
      add(pictures, label);
      if (found[index].reason) doubted.push(index);
    }
  }

  const lost = new Map();
  for (const index of doubted) {
    const { label } = found[index];
    if (2 * add(lost, label).get(label) > pictures.get(label)) found[index] = outcome(label, "", "", "spared");
  }

  for (const photo of present) {
    const [own, lead] = [found[photo.index], leadOf(photo)];
    if (own.reason || own.note) continue;
    if (photo.problem === OFF_TOPIC && photo.decision && !keepsImage(photo.decision)) own.note = "off_topic";
    else if (!found[lead.index].reason && found[lead.index].label !== own.label)
      Object.assign(own, { other: lead, note: "clash" });
  }
  return { involved, outcomeOf: (photo) => found[photo.index] ?? outcome(renamed(photo.label, renames)) };
}
