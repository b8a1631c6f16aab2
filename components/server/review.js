"use strict";
const PAGE = 24, SVG = "http://www.w3.org/2000/svg";
const $ = (id) => document.getElementById(id), main = document.querySelector("main");
const done = [];  // for undo: each case with the decision that it had before
let state, shown = [], place = 0, isGrid = false, saving = Promise.resolve();

// Users' text only ever goes in as text.
function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const inWords = (labels) => labels.name ?? (labels.tags ? labels.tags.join(", ") || "no label"
  : labels.points ? `${labels.points.length} points` : `${(labels.boxes ?? []).length} boxes`);

// What the form holds: a name, tags, points, or boxes that are each ticked or not.
function draftOf(one) {
  const saved = one.decision?.action === "relabel" ? one.decision.labels : null;
  const open = one.labels.by_model && !one.decision, chosen = !one.held_out && !one.decision && one.proposals[0];
  const start = saved ?? (chosen || (open ? {} : one.labels));
  if (state.type !== "detect") {
    const points = (one.proposals[0] ?? one.labels).points;
    return { name: start.name ?? "", tags: [...(start.tags ?? [])], offered: points, points: start.points };
  }
  const own = one.labels.boxes ?? [], all = [...own, ...[...one.proposals, start].flatMap((labels) => labels.boxes ?? [])];
  const distinct = all.filter((box, n) => all.findIndex((other) => same(other, box)) === n);
  const replaced = (box) => one.proposals.filter((labels) => labels.boxes.some((other) => same(other, box)))
    .flatMap((labels) => own.filter((old) => !labels.boxes.some((other) => same(other, old))));
  return {
    boxes: distinct.map((box, n) => ({
      box: { ...box }, original: box, isNew: n >= own.length || one.labels.by_model,
      replaces: n >= own.length ? replaced(box) : [], ticked: (start.boxes ?? []).some((other) => same(other, box)),
    })),
  };
}

function labelsOf(one) {
  const draft = one.draft;
  if (state.type === "classify") return { name: draft.name.trim() };
  if (state.type === "multilabel") return { tags: [...draft.tags].sort() };
  if (state.type === "landmarks") return { ...one.labels, by_model: false, points: draft.points ?? [] };
  return { boxes: draft.boxes.filter((row) => row.ticked).map((row) => ({ ...row.box, name: row.box.name.trim() })) };
}

function send(one, decision, then) {
  saving = saving.then(async () => {
    const body = JSON.stringify(decision ?? { action: "undo" });
    const reply = await fetch(`decision/${one.number}`, { method: "POST", body }).catch(() => null);
    $("problem").textContent = reply?.ok ? "" : `Not saved. ${await reply?.text() ?? "Is `convpipe review` still running?"}`;
    if (!reply?.ok) return;
    then();
    Object.assign(one, { decision, draft: null });
    for (const name of [decision?.labels?.name, ...(decision?.labels?.tags ?? [])]) {
      if (name && decision.action === "relabel" && !state.classes.includes(name)) state.classes.push(name);
    }
    render();
  });
}

function decide(one, action) {
  send(one, { action, labels: action === "relabel" ? labelsOf(one) : one.labels }, () => {
    done.push([one, one.decision]);
    place = Math.min(shown.indexOf(one) + 1, shown.length - 1);
  });
}

function undo() {
  if (!done.length) return;
  const [one, before] = done.pop();
  send(one, before, () => { place = shown.includes(one) ? shown.indexOf(one) : place; });
}

function choose(one, name) {
  if (state.type === "classify") {
    one.draft.name = name;
    return decide(one, "relabel");
  }
  const tags = one.draft.tags;
  one.draft.tags = tags.includes(name) ? tags.filter((tag) => tag !== name) : [...tags, name];
  render();
}

function tick(one, row, ticked) {
  row.ticked = ticked;
  for (const other of one.draft.boxes) if (row.replaces.some((old) => same(old, other.original))) other.ticked = !ticked;
}

function picture(one) {
  const [width, height] = one.size, unit = Math.max(width, height) / 100;
  const page = shape("svg", { viewBox: `0 0 ${width} ${height}` }, shape("image", { href: `picture/${one.number}`, width, height }));
  (one.draft.boxes ?? []).forEach(({ box, ticked, isNew }, n) => {
    const [x, y, right, bottom] = box.corners, colour = isNew ? "#ff2fd0" : "#00d13c";
    const line = { fill: "none", stroke: colour, "stroke-width": unit / 2.5, "stroke-dasharray": ticked ? "none" : unit };
    const text = { fill: colour, stroke: "black", "stroke-width": unit / 2, "paint-order": "stroke", "font-size": 3 * unit };
    page.append(shape("rect", { x, y, width: right - x, height: bottom - y, ...line }),
      shape("text", { x: x + unit / 2, y: y + 3 * unit, ...text }, `${n + 1} ${box.name}`));
  });
  for (const [points, fill] of [[one.labels.points, "#00d13c"], [one.draft.offered, "#ff2fd0"]]) {
    for (const [, at] of points ?? []) if (at) page.append(shape("circle", { cx: at[0], cy: at[1], r: unit / 1.5, fill }));
  }
  return page;
}

function nameField(value, changed) {
  const field = make("input", { type: "text", value, placeholder: "class", ariaLabel: "Class", oninput: () => changed(field.value) });
  field.setAttribute("list", "classes");
  return field;
}

function form(one) {
  const draft = one.draft, row = (...children) => make("div", { className: "row" }, ...children);
  const check = (checked, changed, text) => make("label", {}, make("input", {
    type: "checkbox", checked, onchange: (event) => { changed(event.target.checked); render(); },
  }), ` ${text}`);
  if (state.type === "detect") {
    return draft.boxes.map((own, n) => row(check(own.ticked, (on) => tick(one, own, on), `${n + 1}${own.isNew ? " proposed" : ""}`),
      nameField(own.box.name, (name) => { own.box.name = name; }))).reverse();  // the proposed ones first
  }
  if (state.type === "landmarks") {
    const isTaken = same(draft.points, draft.offered);
    return [row(check(isTaken, (on) => { draft.points = on ? draft.offered : one.labels.points; }, "take the pink points"))];
  }
  if (state.type === "multilabel") {
    return [row(...[...new Set([...state.classes, ...draft.tags])].map((name) => check(draft.tags.includes(name), () => choose(one, name), name)))];
  }
  const quick = state.classes.slice(0, isGrid ? 0 : 9).map((name, n) => make("button", { onclick: () => choose(one, name) }, `${n + 1} ${name}`));
  return [row(...quick), row(nameField(draft.name, (name) => { draft.name = name; }))];
}

function card(one) {
  one.draft ??= draftOf(one);
  const text = (words, className = "") => make("p", { className }, words), decision = one.decision;
  const button = (words, action, className = "") => make("button", { className, onclick: () => decide(one, action) }, words);
  const verdict = decision && { keep: "Kept", drop: "Dropped", relabel: `Saved as ${inWords(decision.labels)}` }[decision.action];
  const article = make("article", { className: one === shown[place] ? "current" : "" }, picture(one), make("div", {},
    text(`${one.kind}: ${one.path}`, "faint"),
    text(`${one.labels.by_model ? "The model says" : "Labelled"}: ${inWords(one.labels)}`),
    ...one.reasons.slice(0, isGrid ? 1 : 5).map((reason) => text(`${reason}.`)),
    one.held_out && one.kind !== "conflict" ? text("It can count in the model's figures, so nothing is chosen for you.", "faint") : "",
    make("div", { className: "row" }, button("Save", "relabel", "main"), button("Keep", "keep"), button("Drop", "drop")),
    verdict ? text(verdict, "decided") : "", ...form(one)));
  article.addEventListener("focusin", () => { place = shown.indexOf(one); });
  return article;
}

function render() {
  const first = isGrid ? place - place % PAGE : place, cases = shown.slice(first, first + (isGrid ? PAGE : 1));
  main.className = isGrid ? "grid" : "";
  main.replaceChildren(...(cases.length ? cases.map(card) : ["There is nothing to review."]));
  $("classes").replaceChildren(...state.classes.map((value) => make("option", { value })));
  $("place").textContent = `${Math.min(place + 1, shown.length)} of ${shown.length}`;
  $("count").textContent = `${state.cases.filter((one) => one.decision).length} decided`;
  $("view").textContent = isGrid ? "One at a time" : "Grid";
  $("undo").disabled = !done.length;
}

function move(steps) {
  place = Math.max(0, Math.min(place + steps, shown.length - 1));
  render();
}

function show() {
  shown = state.cases.filter((one) => ["all", one.kind].includes($("kind").value));
  place = Math.max(0, shown.findIndex((one) => !one.decision));
  render();
}

function onKey(event) {
  const one = shown[place], key = event.key.toLowerCase(), target = event.target;
  if (!one || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.tagName === "SELECT") return;
  if (key === "enter" ? target.tagName === "BUTTON" : target.type === "text") return key === "escape" ? target.blur() : undefined;
  const name = /^[1-9]$/.test(key) && ["classify", "multilabel"].includes(state.type) && state.classes[key - 1];
  const action = name ? () => choose(one, name) : {
    enter: () => decide(one, "relabel"), k: () => decide(one, "keep"), d: () => decide(one, "drop"), u: undo,
    g: () => $("view").click(), arrowleft: () => move(-1), arrowright: () => move(1),
    l: () => main.querySelector(".current input[type=text]")?.select(),
    a: () => { for (const row of one.draft.boxes ?? []) if (row.isNew) tick(one, row, true); render(); },
  }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

fetch("state").then(async (reply) => {
  if (!reply.ok) throw new Error(await reply.text());
  state = await reply.json();
  state.cases.forEach((one, number) => { one.number = number; });
  for (const kind of new Set(["all", ...state.cases.map((one) => one.kind)])) $("kind").append(make("option", {}, kind));
  $("file").textContent = `Each decision is saved at once, in ${state.file}. The next run applies them.`;
  $("kind").onchange = () => { $("kind").blur(); show(); };
  $("previous").onclick = () => move(isGrid ? -PAGE : -1);
  $("next").onclick = () => move(isGrid ? PAGE : 1);
  $("view").onclick = () => { isGrid = !isGrid; render(); };
  $("undo").onclick = undo;
  for (const id of ["previous", "next", "view"]) $(id).disabled = false;  // until now, a click would have been lost
  document.addEventListener("keydown", onKey);
  show();
}).catch((error) => { $("problem").textContent = error.message; });
