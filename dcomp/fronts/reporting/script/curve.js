/** The verdict's figure: held-out accuracy against the number of questions, between chance and the ceiling. */

import { find, svg } from "./dom.js";
import { drawing, GREY, HALO, text } from "./marks.js";
import { percent } from "./wording.js";

/** @typedef {import("./data.js").CurveData} CurveData */

const [HEIGHT, LEFT, TOP, BOTTOM] = [230, 58, 12, 44];
const WIDEST = 620;
const [BLUE, GREEN] = ["#1b82c4", "#009E73"];
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });

export class CurveView {
  /**
   * @param {HTMLElement} figure
   * @param {CurveData} curve
   */
  constructor(figure, curve) {
    this.curve = curve;
    const frame = find(".chart", HTMLElement, figure);
    frame.append(this.whole());
    new ResizeObserver(() => {
      if (frame.clientWidth) frame.replaceChildren(drawCurve(curve, Math.min(frame.clientWidth, WIDEST)));
    }).observe(frame);
  }

  whole() {
    return drawCurve(this.curve, WIDEST);
  }
}

/**
 * @param {CurveData} curve
 * @param {number} width
 */
function drawCurve({ measured, forecast, chance, ceiling }, width) {
  const counts = [...measured.map(({ questions }) => questions), ...forecast.slice(1).map(([questions]) => questions)];
  const [fewest, most] = [Math.log(Math.min(...counts)) - 0.3, Math.log(Math.max(...counts)) + 0.3];
  const floor = Math.max(Math.floor(10 * Math.min(chance - 0.03, ...measured.map(({ low }) => low))) / 10, 0);
  const [right, foot] = [width - 4, HEIGHT - BOTTOM];
  /** @param {number} questions */
  const x = (questions) => LEFT + ((right - LEFT) * (Math.log(questions) - fewest)) / (most - fewest);
  /** @param {number} accuracy */
  const y = (accuracy) => foot - ((foot - TOP) * (accuracy - floor)) / (1 - floor);
  /** @param {number[][]} points */
  const line = (points) => `M${points.map(([questions, accuracy]) => `${x(questions)} ${y(accuracy)}`).join("L")}`;
  const [middle, end] = [{ "text-anchor": "middle" }, { "text-anchor": "end" }];

  const chart = drawing(width, HEIGHT);
  chart.setAttribute("font-size", "12");
  for (let tenth = 10; tenth >= Math.round(10 * floor); tenth -= floor < 0.3 ? 2 : 1) {
    const rule = svg("path", { d: `M${LEFT} ${y(tenth / 10)}H${right}`, stroke: GREY, opacity: "0.25" });
    chart.append(rule, text(percent(tenth / 10), LEFT - 6, y(tenth / 10), end));
  }
  // A label that would touch the next one is left out.
  const labelled = counts.filter((count, at) => at === counts.length - 1 || x(counts[at + 1]) - x(count) > 34);
  for (const count of labelled) chart.append(text(SHORT.format(count), x(count), foot + 13, middle));
  chart.append(
    text("distinct questions", (LEFT + right) / 2, HEIGHT - 10, middle),
    text("held-out answers predicted", 0, 0, { ...middle, transform: `translate(9 ${(TOP + foot) / 2}) rotate(-90)` }),
    svg("path", { d: `M${LEFT} ${y(chance)}H${right}`, stroke: GREY, "stroke-width": 2 }),
    text("chance", right, y(chance) - 9, end),
  );
  if (ceiling) {
    const [low, high] = ceiling.map((each) => y(Math.max(each, floor)));
    const band = { x: LEFT, y: high - 1, width: right - LEFT, height: low - high + 2, fill: GREEN, opacity: "0.22" };
    chart.append(svg("rect", band), text("ceiling", LEFT + 4, low - high > 16 ? high + 9 : high - 8));
  }
  const pen = { fill: "none", stroke: BLUE, "stroke-width": 2 };
  chart.append(svg("path", { d: line(measured.map(({ questions, accuracy }) => [questions, accuracy])), ...pen }));
  if (forecast.length) {
    const [questions, , least] = forecast[forecast.length - 1];
    const lows = forecast.map(([count, , low]) => [count, low]);
    const highs = forecast.map(([count, , , high]) => [count, high]).reverse();
    chart.append(
      svg("path", { d: `${line([...lows, ...highs])}Z`, fill: BLUE, opacity: "0.15" }),
      svg("path", { d: line(forecast), ...pen, "stroke-dasharray": "4 4" }),
      text("forecast", x(questions), y(least) + 12, { ...end, ...HALO }),
    );
  }
  for (const { questions, accuracy, low, high } of measured) {
    chart.append(
      svg("path", { d: `M${x(questions)} ${y(low)}V${y(high)}`, ...pen }),
      svg("circle", { cx: x(questions), cy: y(accuracy), r: 3.5, fill: BLUE }),
    );
  }
  return chart;
}
