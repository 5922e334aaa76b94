// format: numbers as text. A number that may have been rounded says so.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @param {number | bigint} value */
export function formatCount(value) {
	const exact = typeof value === "bigint" || Number.isSafeInteger(value);
	return (exact ? "" : "≈") + GROUPED.format(value);
}

/**
 * @param {number | bigint} count
 * @param {string} noun
 */
export function formatCounted(count, noun) {
	return `${formatCount(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
	const percent = whole ? (100 * part) / whole : 0;
	if (percent > 0 && percent < 0.005) return "<0.01%";
	if (percent >= 99.995 && part < whole) return ">99.99%";
	return `${percent.toFixed(2)}%`;
}

/**
 * A point in a recording.
 * @param {number} ns
 */
export function formatDuration(ns) {
	const power = Math.min(3, Math.floor(Math.log10(Math.max(ns, 1)) / 3));
	const amount = Number((ns / 1000 ** power).toFixed(3));
	return ns ? `${amount} ${TIME_UNITS[power]}` : "0";
}

/**
 * An amount of time, to three digits.
 * @param {number} ns
 */
export function formatTime(ns) {
	if (ns < 1000) return ns ? `${Math.round(ns)} ns` : "0";
	if (ns >= 1e11) return `${GROUPED.format(ns / 1e9)} s`;
	const rounded = Number(ns.toPrecision(3));
	const power = Math.floor(Math.log10(rounded) / 3);
	return `${(rounded / 1000 ** power).toPrecision(3)} ${TIME_UNITS[power]}`;
}

/**
 * @param {number} weight
 * @param {boolean} isTime
 */
export function formatWeight(weight, isTime) {
	return isTime ? formatTime(weight) : formatCount(weight);
}

/**
 * @param {number} before
 * @param {number} after
 * @param {boolean} isTime
 */
export function formatDifference(before, after, isTime) {
	const sign = after > before ? "+" : after < before ? "−" : "";
	if (isTime) return sign + formatTime(Math.abs(after - before));
	const exact = Number.isSafeInteger(before) && Number.isSafeInteger(after);
	return (exact ? "" : "≈") + sign + GROUPED.format(Math.abs(after - before));
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatChange(before, after) {
	if (before === after) return "no change";
	if (!before) return "new";
	if (!after) return "gone";
	return (after > before ? "+" : "−") + formatShare(Math.abs(after - before), before);
}
