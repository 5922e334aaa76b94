// columns: what the table shows of each function, and how each column sorts.

import { element, swatch } from "./dom.js";
import { formatCount, formatDifference, formatShare, formatWeight } from "./format.js";
import { KIND_NAMES } from "./palette.js";
import { KINDS, KIND_KERNEL, KIND_THREAD, kindOf } from "./profile.js";
import { STATES } from "./waits.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").View} View
 * @typedef {{own: number, total: number}} Amounts
 *
 * @typedef {object} Entry
 * @property {number} label
 * @property {string} name
 * @property {Amounts} after
 * @property {Amounts} before
 * @property {Amounts[]} parts for each state that the event lists
 * @property {string} badge
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style a class in page.css
 * @property {string} [meaning]
 * @property {(entry: Entry) => number} [rank] the greatest comes first; by name without it
 * @property {(entry: Entry) => (Node | string)[]} cell
 */

/**
 * A time is rounded, so the pointer shows it in full.
 * @param {string} style
 * @param {number} weight
 * @param {boolean} isTime
 */
function showWeight(style, weight, isTime) {
	const made = element("span", style, formatWeight(weight, isTime));
	if (isTime) made.title = `${formatCount(weight)} ns`;
	return made;
}

/**
 * @param {string} title
 * @param {keyof Amounts} key
 * @param {Selection} selection
 * @returns {Column}
 */
function shareColumn(title, key, { weight: whole, isTime }) {
	return {
		title,
		style: isTime ? "time" : "",
		rank: ({ after }) => after[key],
		cell({ after }) {
			const share = element("span", "share", formatShare(after[key], whole));
			share.style.setProperty("--share", `${(100 * after[key]) / whole}%`);
			return [showWeight("muted", after[key], isTime), share];
		},
	};
}

/**
 * @param {string} title
 * @param {keyof Amounts} key
 * @param {boolean} isTime
 * @returns {Column}
 */
function changeColumn(title, key, isTime) {
	return {
		title,
		style: "change",
		rank: ({ before, after }) => Math.abs(after[key] - before[key]),
		cell({ before, after }) {
			const style = ["shrank", "muted", "grew"][Math.sign(after[key] - before[key]) + 1];
			const change = element(
				"span",
				style,
				formatDifference(before[key], after[key], isTime),
			);
			if (isTime) change.title = `${formatDifference(before[key], after[key], false)} ns`;
			return [change];
		},
	};
}

/**
 * @param {"before" | "after"} side
 * @param {boolean} isTime
 * @returns {Column}
 */
function sideColumn(side, isTime) {
	return {
		title: `Self ${side}`,
		style: "change",
		rank: (entry) => entry[side].own,
		cell: (entry) => [showWeight("", entry[side].own, isTime)],
	};
}

/**
 * @param {number} state
 * @param {number} index among the listed states
 * @returns {Column}
 */
function partColumn(state, index) {
	const { name, meaning } = STATES[state];
	return {
		title: name,
		style: "part",
		meaning: `A part of Self. ${meaning}`,
		rank: ({ parts }) => parts[index].own,
		cell: ({ parts }) => [showWeight(parts[index].own ? "" : "muted", parts[index].own, true)],
	};
}

/**
 * The total, with a bar that splits it by state.
 * @param {Selection} selection
 * @returns {Column}
 */
function splitTotalColumn(selection) {
	const plain = shareColumn("Total", "total", selection);
	const states = selection.states.listed.map((state) => STATES[state]);
	return {
		...plain,
		style: "time-and-parts",
		cell(entry) {
			const bands = entry.parts.map(({ total }, index) => {
				const band = element("span", "");
				band.style.background = `var(--${states[index].colour})`;
				band.style.width = `${(100 * total) / entry.after.total}%`;
				return band;
			});
			const bar = element("span", "parts", ...bands);
			bar.setAttribute("role", "img");
			bar.title = entry.parts
				.map(({ total }, index) => `${states[index].name} ${formatWeight(total, true)}`)
				.join(", ");
			return [...plain.cell(entry), bar];
		},
	};
}

/**
 * @param {boolean} hasWaits then colours stand for states, and a kind is told in words
 * @returns {Column}
 */
function nameColumn(hasWaits) {
	return {
		title: "Function",
		style: "",
		cell({ label, name, badge }) {
			const kind = kindOf(label);
			const text = element("span", "name", name);
			text.title = name;
			const change = badge && element("span", "badge", badge);
			if (hasWaits) {
				const word = kind === KIND_KERNEL || kind === KIND_THREAD ? KINDS[kind] : "";
				return [change, word && element("span", "badge muted", word), text];
			}
			const mark = swatch(KINDS[kind]);
			mark.title = KIND_NAMES[kind];
			return [mark, change, text];
		},
	};
}

/**
 * The first is the one to sort by at the start.
 * @param {View} view
 * @returns {Column[]}
 */
export function makeColumns({ after, before, scaled }) {
	const { isTime, states } = after;
	const name = nameColumn(states.listed.length > 0);
	if (before)
		return [
			changeColumn("Self change", "own", isTime),
			sideColumn("before", scaled ? isTime : before.isTime),
			sideColumn("after", isTime),
			changeColumn("Total change", "total", isTime),
			name,
		];
	const own = shareColumn("Self", "own", after);
	if (states.listed.length)
		own.meaning = "Time in the function itself, and the waits that it asked for";
	if (states.listed.length < 2) return [own, shareColumn("Total", "total", after), name];
	return [own, ...states.listed.map(partColumn), splitTotalColumn(after), name];
}
