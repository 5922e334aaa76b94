// header: the title, labels, totals and notices.

import { formatStart } from "./axis.js";
import { byId, element, swatch } from "./dom.js";
import { formatChange, formatCount, formatCounted, formatShare, formatTime } from "./format.js";
import { timesOf } from "./range.js";
import { STATES } from "./waits.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Recording} Recording
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").View} View
 */

/** @param {Recording} recording */
function nameFiles({ files }) {
	return files.length > 3 ? `${files[0]} and ${files.length - 1} more` : files.join(", ");
}

/** @param {Profile} profile */
function showFilters({ filters, reshapings }) {
	/** @type {(words: string, flags: string[]) => (Node | string)[]} */
	const describe = (words, flags) =>
		flags.length
			? [
					element("b", "", words),
					...flags.flatMap((flag) => [" ", element("code", "", flag)]),
					" ",
				]
			: [];
	const line = byId("filters", HTMLElement);
	line.append(
		...describe("Filtered: only the samples kept by", filters),
		...describe("Stacks shaped by", reshapings),
	);
	line.hidden = !line.firstChild;
}

/** @param {Profile} profile */
export function showHeading(profile) {
	const { title, version, labels, notices, recordings } = profile;
	showFilters(profile);
	document.title = title || recordings.map(nameFiles).reverse().join(" → ");
	byId("title", HTMLElement).textContent = document.title;
	byId("version", HTMLElement).textContent = `pconv ${version}`;
	for (const { key, value } of labels)
		byId("labels", HTMLElement).append(
			element("li", "", element("span", "muted", `${key} `), value),
		);

	const details = byId("notices", HTMLDetailsElement);
	const [summary, list] = details.children;
	const warnings = notices.filter(({ warning }) => warning).length;
	const notes = notices.length - warnings;
	const counts = [
		warnings && formatCounted(warnings, "warning"),
		notes && formatCounted(notes, "note"),
	];
	summary.textContent = `${counts.filter(Boolean).join(" and ")} from the conversion`;
	summary.className = warnings ? "warning" : "muted";
	for (const { text } of notices) list.append(element("li", "", text));
	details.hidden = !notices.length;
	details.open = !recordings[0].rows.count;
}

/** @param {Selection} selection */
function describeWeight({ exactWeight, isTime, eventName, choice }) {
	const exact = formatCount(exactWeight);
	if (!isTime) return element("span", "", element("b", "weight", exact), ` ${eventName}`);
	const only = choice.state === null ? "" : `, ${STATES[choice.state].name.toLowerCase()} only`;
	const time = element("b", "time", formatTime(Number(exactWeight)));
	return element(
		"span",
		"",
		time,
		` of ${eventName}${only} (`,
		element("span", "weight", exact),
		" ns)",
	);
}

/** @param {Selection} selection */
function describeStates({ states, stateWeights }) {
	const whole = stateWeights.reduce((a, b) => a + b);
	const parts = states.listed.map((state) => {
		const { colour, name, meaning } = STATES[state];
		const weight = stateWeights[state];
		const part = element(
			"span",
			"state",
			swatch(colour),
			`${name} `,
			element("b", "", formatTime(weight)),
			` (${formatShare(weight, whole)})`,
		);
		part.title = meaning;
		return part;
	});
	return element("span", "states", ...parts);
}

/**
 * The slices from the first to the last in which the chosen threads have weight.
 * @param {Selection} selection
 */
function findLifetime({ activity, choice }) {
	const busy = [...activity[0].keys()].filter((slice) => activity.some((each) => each[slice]));
	const isChosen = Object.keys(choice.threads).length > 0;
	return isChosen && busy.length ? { first: busy[0], last: busy[busy.length - 1] } : null;
}

/** @param {Selection} selection */
function describeDuration(selection) {
	const { recording, choice } = selection;
	const whole = `${formatTime(recording.durationNs)} recorded`;
	const [chosen, alive] = [choice.range, findLifetime(selection)].map((range) =>
		timesOf(recording, range),
	);
	const from = Math.max(chosen[0], alive[0]);
	const to = Math.max(from, Math.min(chosen[1], alive[1]));
	const text = to - from < recording.durationNs ? `${formatTime(to - from)} of ${whole}` : whole;
	return element("span", "duration", text);
}

/**
 * Some losses have no time, and any of those may lie in the range.
 * @param {Recording} recording
 * @param {number[]} range
 */
function describeLossIn({ losses, lost, durationNs }, [from, to]) {
	let [timed, inside] = [0, 0];
	for (const [time, count] of losses) {
		timed += count;
		if (time >= from && (time < to || to >= durationNs)) inside += count;
	}
	const most = inside + Math.max(0, Number(lost) - timed);
	const counted = formatCounted(most, "sample");
	return `${most > inside ? `${formatCount(inside)} to ` : ""}${counted} lost in this range`;
}

/**
 * A lost sample has no thread or stack, so only a range of time narrows the loss.
 * @param {Selection} selection
 */
function describeLoss({ recording, profile, sampleCount, choice }) {
	const lost = BigInt(recording.lost);
	// After a filter the page can't tell how many there were; the warning gives the share.
	const filtered = profile.filters.length > 0;
	const share = filtered
		? ""
		: ` (${formatShare(Number(lost), recording.sampleCount + Number(lost))})`;
	const [from, to] = timesOf(recording, choice.range);
	const scope = filtered || sampleCount < recording.sampleCount ? " in the whole recording" : "";
	const text =
		recording.losses.length && to - from < recording.durationNs
			? `${describeLossIn(recording, [from, to])}, of ${formatCount(lost)} in all`
			: `${formatCounted(lost, "sample")} lost${scope}${share}`;
	return element("span", "warning lost", text);
}

/** @param {Selection} selection */
function describeTotals(selection) {
	const { recording, sampleCount, eventName } = selection;
	const { durationNs, startSeconds } = recording;
	const samples = element("b", "samples", formatCount(sampleCount));
	const parts = [element("span", "", samples, sampleCount === 1 ? " sample" : " samples")];
	if (eventName) parts.push(describeWeight(selection));
	if (durationNs) parts.push(describeDuration(selection));
	if (startSeconds) parts.push(element("span", "start", formatStart(recording)));
	if (BigInt(recording.lost)) parts.push(describeLoss(selection));
	return element("div", "total", ...parts);
}

/** @param {View} view */
export function showTotals({ after, before, scaled }) {
	const lines = [describeTotals(after)];
	if (before) {
		const base = describeTotals(before);
		base.prepend(element("b", "side", "Before"));
		lines[0].prepend(element("b", "side", "After"));
		if (scaled)
			base.append(`scaled by ${Number((after.weight / before.weight).toPrecision(4))}`);
		const change = scaled
			? "same total, to compare shares"
			: formatChange(before.weight, after.weight);
		lines[0].append(element("b", "change", change));
		lines.unshift(base);
	}
	[after, before].forEach((side, index) => {
		if (side?.states.listed.length)
			lines[lines.length - 1 - index].append(describeStates(side));
	});
	byId("totals", HTMLElement).replaceChildren(...lines);
}

/**
 * Says why there is nothing to draw, or gives "".
 * @param {View} view
 */
export function explainEmpty(view) {
	const { selections, widths } = view;
	if (view.width((tally) => tally.total[0])) return "";
	if (selections.every(({ recording }) => !recording.sampleCount))
		return (
			"There are no samples to show. Either the program ended before the first sample, " +
			"its events never occurred, or the filters given to pconv kept nothing."
		);
	if (selections.every(({ recording }) => !recording.rows.count))
		return "No samples have a frame that Focus matches.";
	if (selections.every(({ sampleCount }) => !sampleCount))
		return `No samples match this event, thread${view.after.choice.state === null ? "" : ", kind of time"} and range of time.`;
	if (selections.some(({ weight }) => weight))
		return `Nothing matches in the recording from ${widths}. Choose other widths to see the rest.`;
	return "These samples all have a period of 0, so they have no width to draw.";
}
