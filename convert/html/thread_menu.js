// thread_menu: lists thread names and their threads with their shares, and holds the choice.

import { byId } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import { compareText } from "./frames.js";
import { findEvent, weightOf } from "./profile.js";
import { choosesThread, encodeThreadChoice } from "./selection.js";
import { describeIds } from "./threads.js";
import { EventStates, RUNNING } from "./waits.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").ThreadChoice} ThreadChoice
 *
 * @typedef {object} MenuEntry
 * @property {string} name
 * @property {ThreadChoice} choice
 * @property {number[]} shares of 1, in each recording
 * @property {MenuEntry[]} threads those with this name, if there are several
 */

/** A longer menu starts with only the busiest. */
const MOST_ENTRIES = 25;
const MOST_THREADS_OF_NAME = 4;
const LEAST_THREAD_SHARE = 0.01;
/** No encoded choice is without a slash. */
const SHOW_ALL = "more";

/**
 * Each thread's share of an event in the range, or -1 for one without rows. An idle thread has as much wall time
 * as a busy one, so there only running counts.
 * @param {Selection} selection
 */
function measureThreads({ profile, recording, choice: { eventName, range } }) {
	const { threads, rows, events } = recording;
	const event = findEvent(recording, eventName);
	const onlyRunning = events[event]?.waits === "marked";
	const states = new EventStates(profile, recording, event);
	const weights = new Float64Array(threads.length).fill(-1);
	let whole = 0;
	for (let row = 0; row < rows.count; row++) {
		const isInRange =
			!range || (rows.slice[row] >= range.first && rows.slice[row] <= range.last);
		const counts =
			rows.event[row] === event &&
			isInRange &&
			(!onlyRunning || states.of(rows.node[row]) === RUNNING);
		const weight = counts ? weightOf(rows, row) : 0;
		weights[rows.thread[row]] = Math.max(weights[rows.thread[row]], 0) + weight;
		whole += weight;
	}
	return weights.map((weight) => weight / (whole || 1));
}

/**
 * @param {MenuEntry} a
 * @param {MenuEntry} b
 */
function busiestFirst(a, b) {
	const [ofA, ofB] = [a, b].map(({ shares }) => shares[0] + (shares[1] ?? 0));
	return ofB - ofA || compareText(a.name, b.name);
}

/**
 * In a comparison, names come without their threads, whose ids differ between the runs.
 * @param {Selection[]} selections
 */
function listThreadNames(selections) {
	const { recordings } = selections[0].profile;
	/** @type {Map<string, MenuEntry>} */
	const byName = new Map();
	recordings.forEach((recording, side) =>
		measureThreads(selections[side]).forEach((share, index) => {
			if (share < 0) return;
			const thread = recording.threads[index];
			const { comm } = thread;
			/** @type {MenuEntry} */
			const entry = byName.get(comm) ?? {
				name: comm,
				choice: { comm },
				shares: recordings.map(() => 0),
				threads: [],
			};
			byName.set(comm, entry);
			entry.shares[side] += share;
			const name = `${comm} (${describeIds(thread)})`;
			if (recordings.length === 1)
				entry.threads.push({ name, choice: thread, shares: [share], threads: [] });
		}),
	);
	const entries = [...byName.values()].map((entry) => {
		const { length } = entry.threads.sort(busiestFirst);
		if (length > 1) entry.name += ` (${formatCount(length)} threads)`;
		return length === 1 ? entry.threads[0] : entry;
	});
	return entries.sort(busiestFirst);
}

/** @param {MenuEntry[]} entries */
function keepBusiest(entries) {
	return entries
		.flatMap((entry) => [
			entry,
			...entry.threads
				.slice(0, MOST_THREADS_OF_NAME)
				.filter(({ shares }) => shares[0] >= LEAST_THREAD_SHARE),
		])
		.slice(0, MOST_ENTRIES);
}

/**
 * @param {string} text
 * @returns {ThreadChoice | null}
 */
function decodeThreadChoice(text) {
	const parts = /^(-?\d+)?\/(-?\d+)?(?:\/(.*))?$/s.exec(text);
	if (!parts) return null;
	const [, pid, tid, comm] = parts;
	return {
		...(pid && { pid: Number(pid) }),
		...(tid && { tid: Number(tid) }),
		...(comm !== undefined && { comm }),
	};
}

export class ThreadMenu {
	#select = byId("thread", HTMLSelectElement);
	/** @type {ThreadChoice} call show() after changing it */
	choice = {};
	/** Gives "" for all threads. */
	chosenName = "";
	/** @type {{profile: Profile, eventName: string, ranges: string, entries: MenuEntry[]} | null} */
	#listed = null;
	#showsAll = false;
	/** For a choice that is not among the options. */
	#extra = new Option();
	#recordings;

	/**
	 * @param {Profile} profile
	 * @param {() => void} changed
	 */
	constructor({ recordings }, changed) {
		this.#recordings = recordings;
		this.#select.addEventListener("change", () => {
			const choice = decodeThreadChoice(this.#select.value);
			if (choice) {
				this.choice = choice;
				return changed();
			}
			this.#showsAll = true;
			this.#fill();
			this.#selectChoice();
			if (navigator.userActivation?.isActive) this.#select.showPicker?.();
		});
	}

	/** @returns {import("./address.js").Setting} */
	get setting() {
		return {
			key: "thread",
			get: () => (Object.keys(this.choice).length ? encodeThreadChoice(this.choice) : ""),
			set: (text) => {
				const choice = decodeThreadChoice(text);
				const exists =
					choice !== null &&
					this.#recordings.some(({ threads }) =>
						threads.some((thread) => choosesThread(choice, thread)),
					);
				this.choice = exists ? choice : {};
				return exists || !text;
			},
		};
	}

	/**
	 * @param {Selection[]} selections
	 * @param {string | undefined} laneTitle names what only a lane can choose, such as a process
	 */
	show(selections, laneTitle) {
		const { profile } = selections[0];
		const { eventName } = selections[0].choice;
		const ranges = JSON.stringify(selections.map(({ choice }) => choice.range));
		const listed = this.#listed;
		if (
			listed?.profile !== profile ||
			listed.eventName !== eventName ||
			listed.ranges !== ranges
		) {
			this.#listed = { profile, eventName, ranges, entries: listThreadNames(selections) };
			this.#fill();
		}
		const value = encodeThreadChoice(this.choice);
		const entry = this.#allEntries().find(({ choice }) => encodeThreadChoice(choice) === value);
		const { comm, pid, tid } = this.choice;
		const spelled = [
			comm,
			pid !== undefined && `pid ${pid}`,
			tid !== undefined && `tid ${tid}`,
		];
		this.chosenName = entry?.name ?? laneTitle ?? spelled.filter(Boolean).join(", ");
		this.#selectChoice();
	}

	#allEntries() {
		return this.#listed?.entries.flatMap((entry) => [entry, ...entry.threads]) ?? [];
	}

	#fill() {
		if (!this.#listed) return;
		const { profile, eventName, entries } = this.#listed;
		const [after] = profile.recordings;
		const unit =
			after.events[findEvent(after, eventName)]?.waits === "marked" ? " of running" : "";
		const all = this.#allEntries();
		const shown = this.#showsAll || all.length <= MOST_ENTRIES ? all : keepBusiest(entries);
		const outermost = new Set(entries);
		const options = document.createDocumentFragment();
		options.append(new Option("All", encodeThreadChoice({})));
		for (const entry of shown) {
			const shares = entry.shares.map((share) => formatShare(share, 1)).reverse();
			const indent = outermost.has(entry) ? "" : "\u2003";
			const text = `${indent}${entry.name} · ${shares.join(" → ")}${unit}`;
			options.append(new Option(text, encodeThreadChoice(entry.choice)));
		}
		if (shown !== all)
			options.append(
				new Option(`List ${formatCount(all.length - shown.length)} more…`, SHOW_ALL),
			);
		this.#select.replaceChildren(options);
	}

	#selectChoice() {
		const value = encodeThreadChoice(this.choice);
		this.#extra.remove();
		this.#select.value = value;
		if (this.#select.selectedIndex >= 0) return;
		this.#extra = new Option(this.chosenName, value);
		this.#select.add(this.#extra, 1);
		this.#select.selectedIndex = 1;
	}
}
