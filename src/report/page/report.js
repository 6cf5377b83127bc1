// The matrix, the filters and the list. Only the cases in view become elements.

const PAGE = 100;
const byId = (id) => document.getElementById(id);
const cases = data.cases.map(([name, op, dtype, label, finding, reason = "", text, replay, picture]) => (
  { name, op, dtype, label, finding, reason, text, replay, picture, searched: `${name} ${reason}`.toLowerCase() }));
const distinct = (field) => [...new Set(cases.map((one) => one[field]))].filter(Boolean);
const dtypes = distinct("dtype");
let matching = [];

function tone({ label, finding }) {
  if (finding) return "bad";
  if (label === "pass") return "good";
  return label.startsWith("expected") ? "known" : "idle";
}

function cell(op, dtype, members) {
  if (!members) return element("td");
  const ran = members.filter((one) => one.label !== "unsupported" && one.label !== "skipped").length;
  const passed = members.filter((one) => one.label.endsWith("pass")).length;
  const tones = new Set(members.map(tone));
  const className = ["bad", "known", "good", "idle"].find((one) => tones.has(one));
  const onclick = () => {
    byId("op").value = op;
    byId("dtype").value = dtype;
    byId("outcome").value = className === "bad" ? "findings" : "";
    filter();
    scrollTo(0, 0);
  };
  const title = `${op}, ${dtype}: ${ran ? `${passed} of ${ran} passed` : members[0].label}`;
  return element("td", {}, element("button", { className, onclick, title }, ran ? `${passed}/${ran}` : "–"));
}

function drawMatrix() {
  const groups = new Map();
  for (const one of cases.filter(({ dtype }) => dtype)) {
    if (!groups.has(one.op)) groups.set(one.op, { findings: false, members: new Map() });
    const group = groups.get(one.op);
    group.findings ||= one.finding;
    if (!group.members.has(one.dtype)) group.members.set(one.dtype, []);
    group.members.get(one.dtype).push(one);
  }
  const row = (title, cells) => element("tr", {}, element("th", { title }, title), ...cells);
  byId("matrix").append(row("", dtypes.map((dtype) => element("th", {}, dtype))));
  for (const [op, { members }] of [...groups].sort(([, a], [, b]) => b.findings - a.findings))
    byId("matrix").append(row(op, dtypes.map((dtype) => cell(op, dtype, members.get(dtype)))));
}

function entry(one) {
  const made = element("details", {}, element("summary", {},
    element("span", { className: `label ${tone(one)}` }, one.label),
    element("code", {}, one.name),
    element("span", { className: "reason" }, one.reason)));
  made.addEventListener("toggle", () => {
    made.append(element("pre", {}, one.text || one.reason || "The errors are those of a right kernel."));
    if (one.picture) made.append(pictures(one.picture));
    if (one.replay) made.append(element("pre", { className: "replay" }, one.replay));
  }, { once: true });
  return made;
}

function showMore() {
  const shown = byId("cases").childElementCount;
  byId("cases").append(...matching.slice(shown, shown + PAGE).map(entry));
  byId("more").hidden = matching.length <= shown + PAGE;
}

function filter() {
  const [text, op, dtype, outcome] = ["text", "op", "dtype", "outcome"].map((id) => byId(id).value);
  const words = text.toLowerCase().split(/\s+/);
  matching = cases.filter((one) =>
    (!op || one.op === op) && (!dtype || one.dtype === dtype) &&
    (!outcome || (outcome === "findings" ? one.finding : one.label === outcome)) &&
    words.every((word) => one.searched.includes(word)));
  byId("count").textContent = `${matching.length} of ${cases.length} cases`;
  byId("cases").replaceChildren();
  showMore();
  if (matching[0]?.text) byId("cases").firstChild.open = true;
}

for (const id of ["backend", "status", "totals", "reach"]) byId(id).textContent = data[id];
document.title = `roundoff on ${data.backend}`;
byId("status").className = data.status === "passed" ? "good" : "bad";
for (const [id, values] of [["op", distinct("op").sort()], ["dtype", dtypes], ["outcome", distinct("label")]])
  for (const value of values) byId(id).append(element("option", { value }, value));
if (data.status === "failed") byId("outcome").value = "findings";
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("reset", () => setTimeout(filter));
byId("more").addEventListener("click", showMore);
drawMatrix();
filter();
