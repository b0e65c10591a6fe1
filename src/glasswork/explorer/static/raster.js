// Thousands of lines at once. A canvas strokes them too slowly for a brush to follow the pointer, so the lines that
// cross each pixel are counted instead, and the count sets its opacity.

import { LINE_RAMP } from "./plot.js";

const FEW = 250;
const UNSELECTED = [165, 175, 186];
let changes = new Int32Array(0);

/**
 * Draw the `chosen` lines through the axes at `xs`. `heights[axis][line]` is in pixels, and `shades[line]` is a
 * step of the colour ramp; without shades the lines are grey.
 */
export function drawLines(canvas, { width, height, xs, heights }, chosen, shades) {
  const ratio = chosen.length > FEW ? 1 : devicePixelRatio;
  [canvas.width, canvas.height] = [width * ratio, height * ratio];
  const pen = canvas.getContext("2d");
  if (chosen.length > FEW) {
    pen.putImageData(
      paint(countCrossings(width, height, xs, heights, chosen, shades), width, height, chosen.length, shades),
      0,
      0,
    );
    return;
  }
  pen.scale(ratio, ratio);
  pen.globalAlpha = Math.max(0.35, 1 - chosen.length / 60);
  for (const line of chosen) {
    pen.strokeStyle = `rgb(${shades ? LINE_RAMP[shades[line]] : UNSELECTED})`;
    pen.beginPath();
    xs.forEach((x, axis) => pen.lineTo(x, heights[axis][line]));
    pen.stroke();
  }
}

/** For each pixel, how its count of lines, and their summed shade, differ from those of the pixel above. */
function countCrossings(width, height, xs, heights, chosen, shades) {
  const size = 2 * width * (height + 2);
  changes = changes.length === size ? changes.fill(0) : new Int32Array(size);
  const table = changes;
  for (let axis = 0; axis + 1 < xs.length; axis++) {
    const [from, to, lefts, rights] = [xs[axis], xs[axis + 1], heights[axis], heights[axis + 1]];
    for (const line of chosen) {
      const shade = shades ? shades[line] : 0;
      // Heights in 65,536ths of a pixel keep the loop in whole numbers.
      const step = (((rights[line] - lefts[line]) / (to - from)) * 65536) | 0;
      let upper = ((lefts[line] * 65536) | 0) + Math.min(step, 0);
      let lower = upper + Math.max(Math.abs(step), 65536);
      for (let x = from; x < to; x++, upper += step, lower += step) {
        const top = 2 * ((upper >> 16) * width + x);
        const bottom = 2 * ((lower >> 16) * width + x);
        table[top] += 1;
        table[top + 1] += shade;
        table[bottom] -= 1;
        table[bottom + 1] -= shade;
      }
    }
  }
  return table;
}

const pack = ([red, green, blue]) => red | (green << 8) | (blue << 16);
const PACKED = Int32Array.from(LINE_RAMP, pack);

function paint(table, width, height, lines, coloured) {
  const image = new ImageData(width, height);
  const pixels = new Int32Array(image.data.buffer);
  // On a logarithmic scale, so that a lone line shows beside a bundle of thousands.
  const [faintest, strongest] = coloured ? [60, 245] : [22, 130];
  const opacity = Int32Array.from(
    { length: lines + 1 },
    (_, crossing) =>
      Math.min(strongest, faintest + ((strongest - faintest) * Math.log(crossing || 1)) / Math.log(lines / 25)) << 24,
  );
  const grey = pack(UNSELECTED);
  for (let pixel = width; pixel < width * height; pixel++) {
    const crossing = (table[2 * pixel] += table[2 * (pixel - width)]);
    const shade = (table[2 * pixel + 1] += table[2 * (pixel - width) + 1]);
    if (crossing) pixels[pixel] = opacity[crossing] | (coloured ? PACKED[(shade / crossing) | 0] : grey);
  }
  return image;
}
