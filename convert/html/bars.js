// bars: draws weight over time, a bar for each slice, for the activity strip and the lanes.

import { BLOCKED, PREEMPTED, RUNNING, UNKNOWN, WAITING } from "./waits.js";

/**
 * @typedef {import("./selection.js").Activity} Activity
 *
 * @typedef {object} Chart
 * @property {Activity} activity
 * @property {boolean} byState or else in one colour
 * @property {number} peak the weight that fills the height; a heavier slice is scaled to fit
 * @property {import("./selection.js").SliceRange | null} range
 * @property {number} width
 * @property {number} height
 * @property {number} gap between bars
 */

/** From the bottom up: first the time in which a thread wanted a CPU. */
const STACKED = [RUNNING, PREEMPTED, BLOCKED, WAITING, UNKNOWN];

/**
 * @param {Activity} activity
 * @param {number} slice
 */
function weightAt(activity, slice) {
	return activity.reduce((sum, weights) => sum + weights[slice], 0);
}

/** @param {Activity} activity */
export function peakOf(activity) {
	return Math.max(1, ...activity[0].map((_, slice) => weightAt(activity, slice)));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./palette.js").Palette} palette
 * @param {Chart} chart
 */
export function drawBars(context, palette, { activity, byState, peak, range, width, height, gap }) {
	const count = activity[0].length;
	const step = width / count;
	const { first, last } = range ?? { first: 0, last: count - 1 };
	context.fillStyle = palette.accent;
	context.globalAlpha = range ? 0.14 : 0;
	context.fillRect(first * step, 0, (last + 1 - first) * step, height);
	const strength = byState ? 1 : range ? 0.85 : 0.55;
	for (let slice = 0; slice < count; slice++) {
		const [left, right] = [slice, slice + 1].map((edge) => Math.round(edge * step));
		const scale = height / Math.max(peak, weightAt(activity, slice));
		context.globalAlpha = slice >= first && slice <= last ? strength : byState ? 0.3 : 0.18;
		let bottom = height;
		for (const state of STACKED) {
			const weight = activity[state][slice];
			if (!weight) continue;
			// However short, a burst of running shows among the waits.
			const bar = Math.max(1, weight * scale);
			context.fillStyle = byState ? palette.states[state] : palette.accent;
			context.fillRect(left, (bottom -= bar), Math.max(1, right - left - gap), bar);
		}
	}
	context.globalAlpha = 1;
}
