// axis: points in a recording as text. Files that share an axis have times of day on it.

import { formatDuration } from "./format.js";

/** @typedef {import("./profile.js").Recording} Recording */

const DAY_SECONDS = 86400;
const ROUND_SECONDS = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/**
 * Such as "2026-12-24 03:10:00.250000", in the page's zone.
 * @param {Recording} recording
 * @param {number} ns
 */
function formatInstant({ startSeconds, timeOfDay }, ns) {
	const { startNs = 0, offsetSeconds = 0 } = timeOfDay ?? {};
	const micros = Math.floor((startNs + ns) / 1000);
	const seconds = startSeconds + offsetSeconds + Math.floor(micros / 1e6);
	const text = new Date(seconds * 1000).toISOString();
	return `${text.slice(0, 10)} ${text.slice(11, 19)}.${String(micros % 1e6).padStart(6, "0")}`;
}

/**
 * With the digits that tell points `stepNs` apart, and with the day if there are several.
 * @param {Recording} recording
 * @param {number} ns
 * @param {number} stepNs
 */
function formatTimeOfDay(recording, ns, stepNs) {
	const digits = Math.min(6, Math.ceil(9 - Math.log10(stepNs) - 1e-9));
	const start = recording.durationNs < DAY_SECONDS * 1e9 ? 11 : 5;
	return formatInstant(recording, ns).slice(start, digits > 0 ? 20 + digits : 19);
}

/** @param {Recording} recording */
export function formatStart(recording) {
	const offset = recording.timeOfDay?.offsetSeconds ?? 0;
	const size = new Date(Math.abs(offset) * 1000).toISOString().slice(11, 16);
	const zone = offset ? `${offset < 0 ? "-" : "+"}${size}` : "UTC";
	return `${formatInstant(recording, 0).slice(0, 19)} ${zone}`;
}

/**
 * @param {Recording} recording
 * @param {number} ns
 */
export function formatPoint(recording, ns) {
	return recording.timeOfDay
		? formatTimeOfDay(recording, ns, recording.sliceNs)
		: formatDuration(ns);
}

/** @param {number} least */
function roundUp(least) {
	const power = 10 ** Math.floor(Math.log10(least));
	return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @param {number} leastNs */
function roundUpOnClock(leastNs) {
	if (leastNs <= 5e9) return roundUp(Math.max(1000, leastNs));
	const seconds = ROUND_SECONDS.find((each) => each * 1e9 >= leastNs);
	return (seconds ?? DAY_SECONDS * Math.ceil(leastNs / 1e9 / DAY_SECONDS)) * 1e9;
}

/**
 * Round points from the origin to before `endNs`, at least `leastNs` apart.
 * @param {Recording} recording
 * @param {number} endNs
 * @param {number} leastNs
 */
export function findTicks(recording, endNs, leastNs) {
	const { originNs, startSeconds, timeOfDay } = recording;
	const gap = timeOfDay ? roundUpOnClock(leastNs) : roundUp(Math.max(1, leastNs));
	const sinceMidnight = timeOfDay
		? ((startSeconds + timeOfDay.offsetSeconds) % DAY_SECONDS) * 1e9 + timeOfDay.startNs
		: 0;
	const first = Math.ceil((originNs + sinceMidnight) / gap) * gap - sinceMidnight;
	const ticks = [];
	for (let ns = first; ns < endNs; ns += gap) {
		const label = timeOfDay ? formatTimeOfDay(recording, ns, gap) : formatDuration(ns);
		ticks.push({ ns, label });
	}
	return ticks;
}
