// menus: the lists of events, threads and kinds of time.

import { byId } from "./dom.js";
import { compareText } from "./frames.js";
import { findEvent, weightOf } from "./profile.js";
import { EventStates, RUNNING, STATES } from "./waits.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Recording} Recording
 * @typedef {import("./profile.js").Thread} Thread
 * @typedef {import("./selection.js").ThreadChoice} ThreadChoice
 */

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

/** @param {{pid: number, tid: number}} thread */
export function describeIds({ pid, tid }) {
	return pid === tid ? `pid ${pid}` : `pid ${pid}, tid ${tid}`;
}

/** @param {ThreadChoice} choice */
function encodeThreadChoice({ comm, pid, tid }) {
	return JSON.stringify({ comm, pid, tid });
}

/**
 * How busy each thread was, or -1 for one without rows. Waits are samples too, so where a
 * recording has them, the time that a thread ran counts instead.
 * @param {Profile} profile
 * @param {Recording} recording
 */
function measureThreads(profile, recording) {
	const { threads, rows, events } = recording;
	const wall = events.findIndex(({ waits }) => waits && waits !== "all");
	const states = new EventStates(profile, recording, wall);
	const amounts = new Float64Array(threads.length).fill(-1);
	rows.thread.forEach((thread, row) => {
		amounts[thread] = Math.max(amounts[thread], 0);
		if (wall < 0) amounts[thread] += rows.samples[row];
		else if (rows.event[row] === wall && states.of(rows.node[row]) === RUNNING)
			amounts[thread] += weightOf(rows, row);
	});
	return amounts;
}

/**
 * Thread names, the busiest first. In a comparison, they come without their threads.
 * @param {Profile} profile
 */
function groupByName(profile) {
	/** @type {Map<string, {amount: number, threads: Thread[]}>} */
	const groups = new Map();
	for (const recording of profile.recordings) {
		const amounts = measureThreads(profile, recording);
		recording.threads.forEach((thread, index) => {
			if (amounts[index] < 0) return;
			const group = groups.get(thread.comm) ?? { amount: 0, threads: [] };
			groups.set(thread.comm, group);
			group.amount += amounts[index];
			if (profile.recordings.length === 1) group.threads.push(thread);
		});
	}
	return [...groups].sort(([a, x], [b, y]) => y.amount - x.amount || compareText(a, b));
}

/** Lists thread names, each followed by its threads if it has several, and holds the choice. */
export class ThreadMenu {
	#select = byId("thread", HTMLSelectElement);
	/** For what only a lane can choose: a process, or a thread under all of its names. */
	#extra = new Option();

	/**
	 * @param {Profile} profile
	 * @param {() => void} changed
	 */
	constructor(profile, changed) {
		const options = document.createDocumentFragment();
		/** @type {(text: string, choice: ThreadChoice) => void} */
		const add = (text, choice) => options.append(new Option(text, encodeThreadChoice(choice)));
		add("All", {});
		for (const [comm, { threads }] of groupByName(profile)) {
			if (threads.length === 1) {
				add(`${comm} (${describeIds(threads[0])})`, threads[0]);
				continue;
			}
			add(threads.length ? `${comm} (${threads.length} threads)` : comm, { comm });
			for (const thread of threads.sort((a, b) => a.pid - b.pid || a.tid - b.tid))
				add(`\u2003${comm} (${describeIds(thread)})`, thread);
		}
		this.#select.append(options);
		this.#select.addEventListener("change", changed);
	}

	/** @returns {ThreadChoice} */
	get choice() {
		return JSON.parse(this.#select.value);
	}

	/** Gives "" for all threads. */
	get chosenName() {
		return this.#select.selectedIndex ? this.#select.selectedOptions[0].text.trim() : "";
	}

	/**
	 * @param {ThreadChoice} choice
	 * @param {string} name for a choice that is not in the list
	 */
	choose(choice, name) {
		const value = encodeThreadChoice(choice);
		this.#extra.remove();
		this.#select.value = value;
		if (this.#select.selectedIndex >= 0) return;
		this.#extra = new Option(name, value);
		this.#select.add(this.#extra, 1);
		this.#select.selectedIndex = 1;
	}
}

/** Chooses all of an event's time, or one state. */
export class StateMenu {
	#select = byId("state", HTMLSelectElement);
	#profile;
	#changed;

	/**
	 * @param {Profile} profile
	 * @param {() => void} changed
	 */
	constructor(profile, changed) {
		this.#profile = profile;
		this.#changed = changed;
		this.#select.addEventListener("change", changed);
	}

	get state() {
		return this.#select.value ? Number(this.#select.value) : null;
	}

	/** @param {string} eventName */
	offerFor(eventName) {
		const listed = this.#profile.recordings.flatMap(
			(each) => new EventStates(this.#profile, each, findEvent(each, eventName)).listed,
		);
		const states = [...new Set(listed)].sort();
		const offered = states.length > 1 ? states : [];
		this.#select.replaceChildren(
			new Option("All", ""),
			...offered.map((state) => new Option(STATES[state].name, String(state))),
		);
		byId("state-choice", HTMLElement).hidden = !offered.length;
	}

	chooseNext() {
		this.#select.selectedIndex = (this.#select.selectedIndex + 1) % this.#select.length;
		this.#changed();
	}
}
