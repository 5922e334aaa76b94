// columns: what the table shows of each function, and how each column sorts.

import { element, swatch } from "./dom.js";
import { formatCount, formatDifference, formatShare, formatWeight } from "./format.js";
import { formsOf, nameElement } from "./names.js";
import { KIND_NAMES } from "./palette.js";
import { KINDS, KIND_KERNEL, KIND_THREAD } from "./profile.js";
import { STATES } from "./waits.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").View} View
 * @typedef {{own: number, total: number}} Amounts
 *
 * @typedef {object} Entry
 * @property {number} id of its name or its module
 * @property {number} kind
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
 * @property {(entry: Entry) => number} [measure] the greatest comes first; by name without it
 * @property {(entry: Entry) => (Node | string)[]} cell
 */

/**
 * A time is rounded, so the pointer shows it in full.
 * @param {string} style
 * @param {number} weight
 * @param {boolean} isTime
 */
export function showWeight(style, weight, isTime) {
	const made = element("span", style, formatWeight(weight, isTime));
	if (isTime) made.title = `${formatCount(weight)} ns`;
	return made;
}

/**
 * @param {number} weight
 * @param {number} whole
 */
export function shareBar(weight, whole) {
	const share = element("span", "share", formatShare(weight, whole));
	share.style.setProperty("--share", `${whole && (100 * weight) / whole}%`);
	return share;
}

/**
 * @param {number} before
 * @param {number} after
 * @param {boolean} isTime
 */
export function showChange(before, after, isTime) {
	const style = ["shrank", "muted", "grew"][Math.sign(after - before) + 1];
	const change = element("span", style, formatDifference(before, after, isTime));
	if (isTime) change.title = `${formatDifference(before, after, false)} ns`;
	return change;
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
		measure: ({ after }) => after[key],
		cell: ({ after }) => [showWeight("muted", after[key], isTime), shareBar(after[key], whole)],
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
		measure: ({ before, after }) => Math.abs(after[key] - before[key]),
		cell: ({ before, after }) => [showChange(before[key], after[key], isTime)],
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
		measure: (entry) => entry[side].own,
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
		measure: ({ parts }) => parts[index].own,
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
 * @param {Selection} selection
 * @param {boolean} ofModules
 * @returns {Column}
 */
function nameColumn({ profile, states }, ofModules) {
	return {
		title: ofModules ? "Module" : "Function",
		style: "",
		cell({ id, kind, name, badge }) {
			const text = nameElement(ofModules ? [name] : formsOf(profile, id));
			const change = badge && element("span", "badge", badge);
			// With waits, colours stand for states, so a kind is told in words.
			if (states.listed.length) {
				const word = kind === KIND_KERNEL || kind === KIND_THREAD ? KINDS[kind] : "";
				return [
					element(
						"div",
						"named",
						change,
						word && element("span", "badge muted", word),
						text,
					),
				];
			}
			const mark = swatch(KINDS[kind]);
			mark.title = KIND_NAMES[kind];
			return [element("div", "named", mark, change, text)];
		},
	};
}

/**
 * The first is the one to sort by at the start.
 * @param {View} view
 * @param {boolean} ofModules
 * @returns {Column[]}
 */
export function makeColumns({ after, before, scaled }, ofModules) {
	const { isTime, states } = after;
	const name = nameColumn(after, ofModules);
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
