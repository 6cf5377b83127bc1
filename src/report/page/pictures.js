"use strict";
// The heat map and the histogram of one output, as to_json(Picture) gives them.

const data = JSON.parse(document.getElementById("data").textContent);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function figure(caption, width, shapes) {
  const canvas = shape("svg", { width, height: 245, role: "img", "aria-label": caption });
  canvas.append(...shapes);
  return element("figure", {}, element("figcaption", {}, caption), canvas);
}

function key(x, fill, label) {
  return [shape("rect", { x, y: 229, width: 11, height: 11, fill }), shape("text", { x: x + 14, y: 239 }, label)];
}

function heatMap({ shape: sizes, columns, cells }) {
  const colours = ["#eef3f8", "#d3e2f0", "#a9c7e2", "#7aa6d0", "#fdc576", "#f79a4a", "#e5602d", "#c02b20", "#7f0d18", "#111"];
  const rows = cells.length / columns;
  const [width, height] = [384 / columns, Math.min(192 / rows, 48)];
  const blocks = [...cells].map((level, i) =>
    shape("rect", {
      x: (i % columns) * width, y: 4 + Math.floor(i / columns) * height, width, height,
      fill: colours[level], "shape-rendering": "crispEdges",
    }));
  const y = 18 + rows * height;
  return figure(`error over allowance, in the output [${sizes.join(", ")}]`, 400, [
    ...blocks,
    shape("text", { x: 0, y }, "0"),
    shape("text", { x: 192, y, "text-anchor": "middle" }, "last axis"),
    shape("text", { x: 384, y, "text-anchor": "end" }, (sizes.at(-1) ?? 1) - 1),
    ...[[0, "≤ ⅛"], [3, "≤ 1"], [4, "≤ 2"], [6, "≤ 8"], [8, "> 16"], [9, "NaN or inf"]].flatMap(
      ([level, label], i) => key(i * 58, colours[level], label)),
  ]);
}

function histogram({ ulps, observed, predicted }) {
  const series = [[observed, "#e5602d", "this kernel"], [predicted, "#7aa6d0", "a right kernel"]];
  const labels = [...ulps.map((most, i) => (i === 0 || most === ulps[i - 1] + 1 ? `${most}` : `${ulps[i - 1] + 1}–${most}`)), "more"];
  const bars = series.flatMap(([shares, fill], side) =>
    shares.flatMap((share, bin) => {
      if (!(share > 0)) return [];
      const [x, height] = [4 + bin * 58 + side * 26, Math.max(share * 178, 1)];
      const percent = share < 0.01 ? "<1" : Math.round(100 * share);
      return [
        shape("rect", { x, y: 196 - height, width: 24, height, fill }),
        shape("text", { x: x + 12, y: 192 - height, "text-anchor": "middle" }, percent),
      ];
    }));
  return figure("% of the elements, by ulps from the nearest value", 410, [
    ...bars,
    shape("rect", { x: 0, y: 196, width: 406, height: 1, fill: "#59636e" }),
    ...labels.map((label, bin) => shape("text", { x: 29 + bin * 58, y: 210, "text-anchor": "middle" }, label)),
    ...series.flatMap(([, fill, label], side) => key(side * 100, fill, label)),
  ]);
}

function pictures(picture) {
  return element("div", { className: "pictures" }, ...(picture.cells ? [heatMap(picture), histogram(picture)] : []));
}
