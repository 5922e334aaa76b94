// header: the title, labels, totals and notices, and the lists of events and threads.

import { byId, element } from "./dom.js";
import { formatChange, formatCount, formatCounted, formatDuration, formatShare } from "./format.js";
import { compareText } from "./frames.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Recording} Recording
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").ThreadTest} ThreadTest
 * @typedef {import("./selection.js").View} View
 */

/** @param {Recording} recording */
function nameFiles({ files }) {
	return files.length > 3 ? `${files[0]} and ${files.length - 1} more` : files.join(", ");
}

/** @param {Profile} profile */
export function showHeading({ title, version, labels, notices, recordings }) {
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
function describeTotals({ recording, exactWeight, sampleCount, unit, eventName }) {
	const { rows, durationNs, startSeconds } = recording;
	const weight = element("b", "weight", formatCount(exactWeight));
	const samples = element("b", "samples", formatCount(sampleCount));
	const parts = [element("span", "", samples, sampleCount === 1 ? " sample" : " samples")];
	if (eventName) parts.push(element("span", "", weight, `${unit && `${unit} of`} ${eventName}`));
	if (durationNs) parts.push(element("span", "", `${formatDuration(durationNs)} recorded`));
	if (startSeconds) {
		const date = new Date(startSeconds * 1000).toISOString();
		parts.push(element("span", "", `${date.slice(0, 10)} ${date.slice(11, 19)} UTC`));
	}
	const lost = BigInt(recording.lost);
	if (lost) {
		const share = formatShare(
			Number(lost),
			rows.samples.reduce((a, b) => a + b, Number(lost)),
		);
		parts.push(
			element("span", "warning lost", `${formatCounted(lost, "sample")} lost (${share})`),
		);
	}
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
		lines[0].append(element("b", "change", formatChange(before.weight, after.weight)));
		lines.unshift(base);
	}
	byId("totals", HTMLElement).replaceChildren(...lines);
}

/**
 * Says why there is nothing to draw, or gives "".
 * @param {View} view
 */
export function explainEmpty(view) {
	const { selections, widths } = view;
	if (view.width((tally) => tally.total[0])) return "";
	if (selections.every(({ recording }) => !recording.rows.count))
		return (
			"There are no samples to show. Either the program ended before the first sample, " +
			"its events never occurred, or the filters given to pconv kept nothing."
		);
	if (selections.every(({ sampleCount }) => !sampleCount))
		return "No samples match this event, thread and range of time.";
	if (selections.some(({ weight }) => weight))
		return `Nothing matches in the recording from ${widths}. Choose other widths to see the rest.`;
	return "These samples all have a period of 0, so they have no width to draw.";
}

/**
 * @param {HTMLSelectElement} select
 * @param {Profile} profile
 */
export function listEvents(select, { recordings }) {
	const lists = recordings.map(({ events }) =>
		events.map((each) => each.comparedAs ?? each.name),
	);
	for (const name of new Set(lists.flat())) {
		const only = ["only before", "only after"][lists.findIndex((list) => !list.includes(name))];
		select.add(new Option(only && lists.length > 1 ? `${name} (${only})` : name, name));
	}
	const shared = lists[0].find((name) => lists.every((list) => list.includes(name)));
	if (shared) select.value = shared;
}

/**
 * Lists thread names, the busiest first, each followed by its threads if it has several.
 * @param {HTMLSelectElement} select
 * @param {Profile} profile
 * @returns {ThreadTest[]} for each option
 */
export function listThreads(select, { recordings }) {
	/** @type {Map<string, {samples: number, threads: Recording["threads"]}>} */
	const groups = new Map();
	for (const { threads, rows } of recordings) {
		const samples = new Float64Array(threads.length);
		rows.thread.forEach((thread, row) => (samples[thread] += rows.samples[row]));
		threads.forEach((thread, index) => {
			if (!samples[index]) return;
			const group = groups.get(thread.comm) ?? { samples: 0, threads: [] };
			groups.set(thread.comm, group);
			group.samples += samples[index];
			if (recordings.length === 1) group.threads.push(thread);
		});
	}

	/** @type {ThreadTest[]} */
	const tests = [];
	const options = document.createDocumentFragment();
	/** @type {(text: string, test: ThreadTest) => void} */
	const add = (text, test) => {
		options.append(new Option(text));
		tests.push(test);
	};
	/** @param {Recording["threads"][0]} thread */
	const ids = ({ pid, tid }) => (pid === tid ? `pid ${pid}` : `pid ${pid}, tid ${tid}`);
	add("All", () => true);
	const sorted = [...groups].sort(([a, x], [b, y]) => y.samples - x.samples || compareText(a, b));
	for (const [comm, { threads }] of sorted) {
		const detail = threads.length === 1 ? ids(threads[0]) : `${threads.length} threads`;
		add(threads.length ? `${comm} (${detail})` : comm, (thread) => thread.comm === comm);
		if (threads.length === 1) continue;
		for (const thread of threads.sort((a, b) => a.pid - b.pid || a.tid - b.tid))
			add(`\u2003${comm} (${ids(thread)})`, (other) => other === thread);
	}
	select.append(options);
	return tests;
}
