// Draws the Page of page.go. Text from it only ever becomes a text node.
"use strict";

const $ = id => document.getElementById(id);
const page = JSON.parse($("data").textContent);
const {boxes, layout, arena} = page;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS($("picture").namespaceURI, tag), attributes, children);

const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const digits = x => String(Number(x.toPrecision(3)));
const time = ms => ms < 1 ? `${digits(ms * 1000)} µs` : `${digits(ms)} ms`;
const percent = ms => `${(100 * ms / (total || 1)).toFixed(1)}%`;
const count = (n, one, many) => `${n} ${n === 1 ? one : many}`;
const clip = (text, most) => text.length > most ? text.slice(0, Math.max(most - 1, 0)) + "…" : text;
function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 3);
  return `${digits(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

boxes.forEach((box, i) => Object.assign(box, layout.places[i], {index: i, to: []}));
for (const box of boxes) for (const i of box.from) boxes[i].to.push(box.index);
const launches = boxes.filter(box => box.kernel);
const kernels = Map.groupBy(launches, box => box.title);
const timeOf = some => sum(some.map(box => box.ms ?? 0));
const total = timeOf(launches);
const longest = launches.reduce((ms, box) => Math.max(ms, box.ms ?? 0), 0);

// The picture.

// arrow leaves from the bottom of a box, follows its trunk past the rows between, and enters the next.
function arrow(from, to) {
  const bend = (x0, y0, x1, y1) => `C${x0} ${(y0 + y1) / 2} ${x1} ${(y0 + y1) / 2} ${x1} ${y1}`;
  const reach = layout.box_width / 2 - 14, gap = layout.row_gap;
  const toward = (box, x) => box.x + Math.max(-reach, Math.min(reach, (x - box.x) / 3));
  const top = from.y + layout.box_height, direct = to.y - top <= gap;
  const x0 = toward(from, direct ? to.x : from.trunk), x1 = toward(to, direct ? from.x : from.trunk);
  const way = direct ? bend(x0, top, x1, to.y - 5)
    : `${bend(x0, top, from.trunk, top + gap)}V${to.y - gap}${bend(from.trunk, to.y - gap, x1, to.y - 5)}`;
  return `M${x0} ${top}${way}V${to.y - 1}m-3 -4l3 4l3 -4`;
}
const arrowsInto = box => box.from.map(i => arrow(boxes[i], box)).join("");
const arrowsOutOf = box => box.to.map(i => arrow(box, boxes[i])).join("");

const brief = type => type.replace(/\b(f)loat(?=\d)|\b([iu])(?:nt|int)(?=\d)/g, "$1$2").replace(/\{[^}]*\}/g, "").replaceAll(", ", ",");

function drawBox(box) {
  const {box_width: width, box_height: height} = layout, columns = 27;
  const ms = box.ms === undefined ? "" : time(box.ms), name = clip(box.title, columns);
  box.element = svg("g", {class: `box ${box.kind}`, transform: `translate(${box.x - width / 2} ${box.y})`, onclick: () => choose(box)},
    svg("title", {}, `${box.title} ${box.gist}\n${box.type}`),
    svg("rect", {class: "frame", width, height, rx: box.kind.endsWith("put") ? 16 : 6}),
    svg("text", {x: 9, y: 17}, svg("tspan", {class: "name"}, name), " " + clip(box.gist, columns - name.length - 1)),
    svg("text", {class: "type", x: 9, y: 33}, clip(brief(box.sized ?? box.type), 29 - ms.length)),
    ms && svg("text", {class: "type", x: width - 8, y: 33, "text-anchor": "end"}, ms),
    ms && svg("rect", {class: "share", x: 9, y: height - 6, height: 2, width: (width - 18) * box.ms / (longest || 1)}));
  return box.element;
}

const chosenArrows = svg("path", {class: "arrow chosen"});
fill($("picture"), {viewBox: `0 0 ${layout.width} ${layout.height}`},
  [boxes.map(box => svg("path", {class: "arrow", d: arrowsInto(box)})), chosenArrows, boxes.map(drawBox)]);

let scale = 1;
function zoom(to) {
  const scroller = $("scroller"), middle = (scroller.scrollTop + scroller.clientHeight / 2) / scale, atTop = scroller.scrollTop === 0;
  scale = Math.max(0.1, Math.min(2, to));
  fill($("picture"), {width: layout.width * scale, height: layout.height * scale}, []);
  scroller.scrollTo((scroller.scrollWidth - scroller.clientWidth) / 2, atTop ? 0 : middle * scale - scroller.clientHeight / 2);
}

// The arena: the steps run from left to right, and addresses from the top down.

const cursor = svg("line", {y2: 1000, visibility: "hidden"});
const address = n => 1000 * n / (arena.bytes || 1);
for (const tenant of arena.tenants) {
  tenant.element = svg("rect", {
    class: boxes[tenant.first].kind, x: tenant.first, width: tenant.last - tenant.first + 1,
    y: address(tenant.offset), height: address(tenant.bytes), onclick: () => visit(boxes[tenant.first]),
  }, svg("title", {}, `${tenant.type}: ${bytes(tenant.bytes)} at ${tenant.offset}, from ${boxes[tenant.first].title} to ${boxes[tenant.last].title}`));
}
const firstStep = boxes.findIndex(box => box.kind !== "input"), steps = boxes.filter(box => !box.kind.endsWith("put")).length;
fill($("arena"), {viewBox: `${firstStep} 0 ${steps || 1} 1000`}, [arena.tenants.map(tenant => tenant.element), cursor]);
$("arena-title").append(html("b", {}, "Arena"), arena.tenants.length === 0 ? ": no temporaries" :
  `: ${page.untimed ? "about " : ""}${bytes(arena.bytes)} for ${count(arena.tenants.length, "temporary", "temporaries")}` +
  ` of ${bytes(sum(arena.tenants.map(tenant => tenant.bytes)))}. Steps run to the right, addresses down.`);

// The details.

function section(title, rows) {
  return rows.length ? [html("h2", {}, title), html("table", {}, rows)] : [];
}
const row = (attributes, ...cells) => html("tr", attributes, cells.map(cell => html("td", {class: /^\d/.test(cell) ? "number" : ""}, cell)));
const link = (box, ...cells) => row({class: "link", onclick: () => visit(box)}, ...cells);
const links = indices => indices.map(i => link(boxes[i], clip(boxes[i].title, 32), boxes[i].type));

function overview() {
  const ports = kind => links(boxes.filter(box => box.kind === kind).map(box => box.index));
  const costliest = [...kernels.values()].sort((a, b) => timeOf(b) - timeOf(a));
  return [
    html("h3", {}, "Overview"),
    html("p", {}, page.untimed ? `Not timed: ${page.untimed}` : 
      `Timed on ${page.made_up ? "made-up" : "the chosen"} inputs${page.sizes && " with " + clip(page.sizes, 160)}. Click a kernel to see inside.`),
    section("Kernels", costliest.map(some => link(some[0], some[0].title, `${some.length}×`,
      ...page.untimed ? [] : [time(timeOf(some)), percent(timeOf(some))], some[0].gist))),
    section("Inputs", ports("input")), section("Outputs", ports("output")),
  ];
}

const languageNames = {graph: "Fused IR", ir: "Kernel IR", go: "Go", cuda: "CUDA", asm: "Assembly"};
let language = "ir";
function source(box) {
  const code = {graph: page.bodies[box.body], ...page.code[box.title]}, text = html("pre", {id: "code"});
  const offered = ["graph", ...page.languages].filter(name => code[name]);
  const tabs = offered.map(name => html("button", {id: `show-${name}`, onclick: () => show(language = name)}, languageNames[name]));
  function show(name) {
    text.textContent = code[name];
    tabs.forEach((tab, i) => tab.classList.toggle("chosen", offered[i] === name));
  }
  show(code[language] ? language : "graph");
  return [html("nav", {}, tabs), text];
}

function details(box) {
  const neighbours = [section("Reads", links(box.from)), section("Read by", links(box.to))];
  const head = [html("h3", {}, `${box.title} ${box.gist}`), html("p", {}, box.sized && box.sized !== box.type ? `${box.type} = ${box.sized}` : box.type)];
  if (!box.kernel) return [head, ...neighbours];
  const {expression, nodes, fallback, runs_on, variants = []} = box.kernel, all = kernels.get(box.title);
  const facts = [
    box.ms !== undefined && `${time(box.ms)}, ${percent(box.ms)} of a run.`,
    box.flops && box.ms && `${(box.flops / box.ms / 1e6).toFixed(1)} GFLOP/s.`,
    box.ms === undefined && !page.untimed && "It did not run on these inputs.",
    all.length > 1 && `One of ${all.length} launches${page.untimed ? "" : `, which take ${time(timeOf(all))}`}.`,
    fallback && `Runs on portable: ${fallback}.`, runs_on && `Runs on: ${runs_on}.`,
    ...variants.map(v => `Variant “${v.name}” (${v.kernels.join(", ")}) runs where ${v.when}.`),
  ];
  return [
    head, html("p", {id: "facts"}, facts.filter(Boolean).join(" ")),
    html("h2", {}, "Expression"), html("pre", {class: "expression"}, expression.join("\n")),
    section("ONNX nodes", nodes.map(node => row({}, node.op, node.name))), source(box), ...neighbours,
    section("Long dims", page.dims.map(definition => row({}, ...definition.split(" = ")))),
  ];
}

// Choosing and searching.

// choose shows a box, or with none the overview.
function choose(box) {
  for (const element of document.querySelectorAll(".box.chosen, rect.chosen")) element.classList.remove("chosen");
  box?.element.classList.add("chosen");
  for (const tenant of arena.tenants) if (tenant.first === box?.index) tenant.element.classList.add("chosen");
  chosenArrows.setAttribute("d", box ? arrowsInto(box) + arrowsOutOf(box) : "");
  fill(cursor, box ? {x1: box.index + 0.5, x2: box.index + 0.5, visibility: "visible"} : {visibility: "hidden"}, []);
  $("details").replaceChildren(...(box ? details(box) : overview()).flat());
  $("details").scrollTop = 0;
  history.replaceState(null, "", box ? `#${box.index}` : "#");
}

function visit(box) {
  choose(box);
  box?.element.scrollIntoView({block: "center", inline: "center"});
}

const words = box => [box.title, box.gist, box.type, ...box.kernel?.nodes.map(node => `${node.op} ${node.name}`) ?? []].join("\n").toLowerCase();
let found = [], shown = 0;
function search() {
  const query = $("search").value.trim().toLowerCase();
  const named = boxes.filter(box => box.title.toLowerCase() === query); // so that k1 is not k10 too
  found = !query ? [] : named.length ? named : boxes.filter(box => (box.words ??= words(box)).includes(query));
  const hits = new Set(found);
  for (const box of boxes) box.element.classList.toggle("found", hits.has(box));
  $("picture").classList.toggle("searching", query !== "");
  $("found").textContent = query && "no match";
  showFound(0);
}

function showFound(i) {
  if (found.length === 0) return;
  shown = (i + found.length) % found.length;
  $("found").textContent = `${shown + 1} of ${found.length}`;
  visit(found[shown]);
}

$("search").oninput = search;
$("home").onclick = () => choose();
$("smaller").onclick = () => zoom(scale / 1.4);
$("larger").onclick = () => zoom(scale * 1.4);
document.onkeydown = event => {
  const searching = event.target === $("search");
  if (event.key === "Enter" && searching) showFound(shown + (event.shiftKey ? -1 : 1));
  if (event.key === "Escape") choose();
  if (event.key === "/" && !searching) {
    event.preventDefault();
    $("search").focus();
  }
};

$("totals").textContent = [
  `${count(launches.length, "launch", "launches")} of ${count(kernels.size, "kernel", "kernels")}`, page.target, !page.untimed && time(total),
].filter(Boolean).join(" · ");
zoom(Math.max(0.65, Math.min(1, $("scroller").clientWidth / (layout.width + 20))));
visit(boxes[Number.parseInt(location.hash.slice(1))]);
