// The filter, and the times and reason of a mark on hover and on keyboard focus.
const WORDS = {
  succeeded: "Succeeded", failed: "Failed", guard_error: "Guard error", stopped: "Stopped", cancelled: "Cancelled",
  unknown: "Outcome unknown", skipped: "Skipped", running: "Running", paused: "Paused", delayed: "Delayed",
  observed: "Observed", planned: "Due to run", barred: "Will be skipped",
};
const HOLDS = ["paused", "delayed"];
const REACH_IN_PIXELS = 8;
const tip = document.getElementById("tip");
const cursor = Object.assign(document.createElement("div"), {className: "cursor"});
let shown = null;

function marksOf(lane) {
  if (lane.marks) return lane.marks;
  const timeline = lane.closest(".timeline");
  timeline.figures ??= JSON.parse(timeline.dataset.figures);
  lane.marks = [];
  for (const path of lane.querySelectorAll("path")) {
    const about = path.dataset.about.split(",");
    const top = Number(path.getAttribute("d").match(/^M0 (\d+)/)[1]);
    let began = 0;
    [...path.getAttribute("d").matchAll(/m(-?\d+) 0h(\d+)v(\d+)/g)].forEach(([, gap, length, height], position) => {
      const [runs, note] = (about[position] || "1:0").split(":").map(Number);
      began += Number(gap);
      lane.marks.push({
        svg: path.parentNode, kind: path.getAttribute("class"), figures: timeline.figures,
        began, ended: began + Number(length), top, bottom: top + Number(height), runs, note,
      });
    });
  }
  const isAhead = (mark) => mark.svg.matches(".ahead");
  return lane.marks.sort((one, other) => isAhead(one) - isAhead(other) || one.began - other.began);
}

function clock(second, {start, offsets}) {
  const [, offset] = offsets.findLast(([from]) => from <= second) ?? offsets[0];
  const [weekday, day, month, , time] = new Date((start + second + offset) * 1000).toUTCString().split(" ");
  return `${weekday.slice(0, 3)} ${Number(day)} ${month} ${time.replace(/:00$/, "")}`;
}

function duration(seconds) {
  const parts = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]].flatMap(([size, unit]) => {
    const number = Math.floor(seconds / size);
    seconds %= size;
    return number ? [number + unit] : [];
  });
  return parts.slice(0, 2).join(" ") || "0s";
}

function inWords({kind, began, ended, runs, note, figures}) {
  const from = clock(began, figures), to = clock(ended, figures), length = duration(ended - began);
  let when;
  if (HOLDS.includes(kind)) when = `from ${from} to ${to}`;
  else if (kind === "observed") when = `at ${from}`;
  else if (runs === 0) when = `again and again from ${from} to about ${to}`;
  else if (runs > 1) when = `${runs.toLocaleString("en")} times from ${from} to ${to}`;
  else if (kind === "running") when = `since ${from}, for ${length}`;
  else if (kind === "planned") when = `at ${from}${ended > began ? `, usually for ${length}` : ""}`;
  else if (["skipped", "barred", "unknown", "guard_error"].includes(kind)) when = `at ${from}`;
  else when = `${from} to ${to} (${length})`;
  return `${WORDS[kind]}: ${when}\n${figures.notes[note]}`.trim();
}

function placeOf({svg, began, ended, top, bottom}) {
  const box = svg.getBoundingClientRect(), view = svg.viewBox.baseVal;
  const x = (second) => box.left + Math.min(Math.max((second - view.x) / view.width, 0), 1) * box.width;
  const y = (units) => box.top + (units / view.height) * box.height;
  return {left: x(began), right: x(ended), top: y(top), bottom: y(bottom)};
}

function show(lane, mark) {
  shown = mark ? {lane, mark} : null;
  tip.hidden = !mark;
  if (!mark) return cursor.remove();
  const {left, right} = placeOf(mark), box = lane.getBoundingClientRect();
  cursor.style.left = `${left - box.left - 3}px`;
  cursor.style.width = `${right - left + 6}px`;
  lane.append(cursor);
  tip.textContent = inWords(mark);
  tip.style.left = "0";
  const {width, height} = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(4, Math.min(left, document.documentElement.clientWidth - width - 4))}px`;
  tip.style.top = `${box.bottom + height + 8 < innerHeight ? box.bottom + 4 : box.top - height - 4}px`;
}

function nearest(lane, x, y) {
  let best = null, least = Infinity;
  for (const mark of marksOf(lane)) {
    const {left, right, top, bottom} = placeOf(mark);
    const across = Math.max(left - x, x - right, 0), down = Math.max(top - y, y - bottom, 0);
    // A pause lies behind the runs in it, so they come first.
    const distance = HOLDS.includes(mark.kind) ? REACH_IN_PIXELS * 2 : across + down / 4;
    if (across <= REACH_IN_PIXELS && distance < least) [best, least] = [mark, distance];
  }
  return best;
}

function pointAt({target, clientX, clientY}) {
  const lane = target.closest?.(".lane");
  if (lane || shown?.lane !== document.activeElement) show(lane, lane && nearest(lane, clientX, clientY));
}

function showLatest(lane) {
  const marks = marksOf(lane);
  show(lane, marks.findLast((each) => each.svg.matches(".past")) ?? marks[0]);
}

addEventListener("pointermove", pointAt);
addEventListener("click", pointAt);
addEventListener("scroll", () => shown && show(shown.lane, shown.lane === document.activeElement && shown.mark));
addEventListener("focusin", ({target}) => (target.matches(".lane") ? showLatest(target) : show()));
addEventListener("keydown", (event) => {
  const lane = event.target.closest?.(".lane");
  if (event.key === "Escape") return show();
  if (!lane) return;
  const marks = marksOf(lane), at = marks.indexOf(shown?.mark);
  const wanted = {ArrowLeft: Math.max(at - 1, 0), ArrowRight: at + 1, Home: 0, End: marks.length - 1}[event.key];
  const step = {ArrowUp: -1, ArrowDown: 1}[event.key];
  if (wanted !== undefined) show(lane, marks[wanted] ?? marks.at(-1));
  else if (step) {
    const lanes = [...document.querySelectorAll(".row:not([hidden]) .lane")];
    lanes[lanes.indexOf(lane) + step]?.focus();
  } else return;
  event.preventDefault();
});

document.querySelector("input").addEventListener("input", ({target}) => {
  const wanted = target.value.trim().toLowerCase();
  for (const block of document.querySelectorAll(".block")) {
    for (const row of block.children) row.hidden = !row.querySelector("b").textContent.toLowerCase().includes(wanted);
    block.style.setProperty("--rows", block.querySelectorAll(".row:not([hidden])").length);
  }
});
