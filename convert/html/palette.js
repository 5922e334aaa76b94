// palette: the colours of frames in the current theme, and the legend that explains them.

import { byId, element, swatch } from "./dom.js";
import { KINDS, KIND_THREAD, nameOf } from "./profile.js";
import { STATES } from "./waits.js";

/** In the order of KINDS. */
export const KIND_NAMES = [
	"User",
	"Kernel",
	"JIT",
	"Inlined",
	"Cut stack",
	"Thread",
	"Wait",
	"Wait",
];

/**
 * @param {string} from "#rrggbb", as is `to`
 * @param {string} to
 * @param {number} amount
 */
function mixColours(from, to, amount) {
	const channels = [1, 3, 5].map((at) => {
		const [a, b] = [from, to].map((colour) => parseInt(colour.slice(at, at + 2), 16));
		return Math.round(a + (b - a) * amount);
	});
	return `rgb(${channels})`;
}

/** @param {import("./selection.js").View} view */
function coloursByState({ after, before }) {
	return !before && after.states.listed.length > 0;
}

export class Palette {
	constructor() {
		const style = getComputedStyle(document.documentElement);
		/** @param {string} name */
		const read = (name) => style.getPropertyValue(`--${name}`).trim();
		/** @param {string} name */
		const ramp = (name) =>
			Array.from({ length: 33 }, (_, step) =>
				mixColours(read("same"), read(name), step / 32),
			);
		this.text = read("text");
		this.muted = read("muted");
		this.accent = read("accent");
		this.line = read("line");
		this.match = read("match");
		this.font = style.getPropertyValue("--mono");
		this.grew = ramp("grew");
		this.shrank = ramp("shrank");
		this.states = STATES.map(({ colour }) => read(colour));
		// Slight shades tell neighbours apart.
		this.kinds = KINDS.map((kind) =>
			[0, 0.08, 0.16, 0.24].map((amount) => mixColours(read(kind), read("panel"), amount)),
		);
	}

	/**
	 * The colours of a frame from left to right, each with its share of the width.
	 * @param {import("./frames.js").Frame} frame
	 * @returns {[string, number][]}
	 */
	bands(frame) {
		const { view } = frame.shape;
		if (!coloursByState(view)) return [[this.fill(frame), 1]];
		const { listed } = view.after.states;
		return frame.parts.map((part, index) => [this.states[listed[index]], part / frame.width]);
	}

	/**
	 * The one colour that stands for a frame.
	 * @param {import("./frames.js").Frame} frame
	 */
	fill(frame) {
		const { view } = frame.shape;
		if (coloursByState(view)) {
			const largest = frame.parts.indexOf(Math.max(...frame.parts));
			return this.states[view.after.states.listed[largest]];
		}
		if (!view.before) {
			const shade = Math.imul(nameOf(frame.label), 0x9e3779b1) >>> 30;
			return this.kinds[frame.kind][frame.kind === KIND_THREAD ? 0 : shade];
		}
		const after = frame.total(view.after.weights);
		const before = view.scale(frame.total(view.before.weights));
		const change = Math.abs(after - before) / Math.max(after, before, 1);
		return (after > before ? this.grew : this.shrank)[Math.round(32 * change ** 0.7)];
	}
}

/** @param {import("./selection.js").View} view */
export function showLegend(view) {
	const entries = view.before
		? [
				["grew", "Grew, or new"],
				["same", "Unchanged"],
				["shrank", "Shrank, or gone"],
			]
		: coloursByState(view)
			? view.after.states.listed.map((state) => [STATES[state].colour, STATES[state].name])
			: KINDS.slice(0, KIND_THREAD + 1).map((kind, index) => [kind, KIND_NAMES[index]]);
	entries.push(["match", "Match"]);
	byId("legend", HTMLElement).replaceChildren(
		...entries.map(([colour, text]) => element("li", "", swatch(colour), text)),
	);
}
