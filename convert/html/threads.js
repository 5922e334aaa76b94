// threads: sorts the rows of one event into lanes, by process and thread, the busiest first.

import { formatCounted } from "./format.js";
import { weightOf } from "./profile.js";
import { RUNNING, STATES } from "./waits.js";

/**
 * @typedef {import("./profile.js").Thread} Thread
 * @typedef {import("./selection.js").Selection} Selection
 *
 * @typedef {object} ThreadRows
 * @property {number} pid
 * @property {number} tid
 * @property {Map<Thread, number>} names each that it has had, with the last slice of that
 * @property {number[]} rows
 * @property {number} running
 * @property {number} weight
 *
 * @typedef {object} Lane
 * @property {"thread" | "process" | "rest"} kind "rest" sums the threads that are folded away
 * @property {string} name
 * @property {string} id
 * @property {string} title says in full what it is
 * @property {ThreadRows[]} threads
 * @property {import("./selection.js").ThreadChoice} choice
 * @property {boolean} nested under the lane of its process
 * @property {Lane} [foldsInto]
 */

/** A process with more than twice as many starts folded, so that it does not hide the others. */
const THREADS_BEFORE_FOLD = 4;

/** @param {{pid: number, tid: number}} thread */
export function describeIds({ pid, tid }) {
	return pid === tid ? `pid ${pid}` : `pid ${pid}, tid ${tid}`;
}

/** @param {ThreadRows} thread */
function namesOf({ names }) {
	return [...names].sort((a, b) => a[1] - b[1]).map(([{ comm }]) => comm);
}

/**
 * A thread that execs or is renamed is still one thread.
 * @param {Selection} selection
 */
function gatherThreads({ recording: { rows, threads }, event, states }) {
	/** @type {Map<string, ThreadRows>} */
	const byIds = new Map();
	const owners = threads.map(({ pid, tid }) => {
		const key = `${pid} ${tid}`;
		/** @type {ThreadRows} */
		const owner = byIds.get(key) ?? {
			pid,
			tid,
			names: new Map(),
			rows: [],
			running: 0,
			weight: 0,
		};
		byIds.set(key, owner);
		return owner;
	});
	const lastSlices = new Int32Array(threads.length).fill(-1);
	for (let row = 0; row < rows.count; row++) {
		if (rows.event[row] !== event) continue;
		const thread = rows.thread[row];
		const owner = owners[thread];
		owner.rows.push(row);
		owner.weight += weightOf(rows, row);
		if (states.of(rows.node[row]) === RUNNING) owner.running += weightOf(rows, row);
		lastSlices[thread] = Math.max(lastSlices[thread], rows.slice[row]);
	}
	lastSlices.forEach((slice, index) => {
		if (slice >= 0) owners[index].names.set(threads[index], slice);
	});
	return [...byIds.values()].filter((thread) => thread.rows.length);
}

/**
 * @param {{running: number, weight: number}} a
 * @param {{running: number, weight: number}} b
 */
function compareBusyness(a, b) {
	return b.running - a.running || b.weight - a.weight;
}

/** @param {ThreadRows[]} threads */
function groupByProcess(threads) {
	/** @type {Map<number, {pid: number, running: number, weight: number, threads: ThreadRows[]}>} */
	const processes = new Map();
	for (const thread of threads.sort((a, b) => compareBusyness(a, b) || a.tid - b.tid)) {
		const { pid } = thread;
		const process = processes.get(pid) ?? { pid, running: 0, weight: 0, threads: [] };
		processes.set(pid, process);
		process.running += thread.running;
		process.weight += thread.weight;
		process.threads.push(thread);
	}
	return [...processes.values()]
		.sort((a, b) => compareBusyness(a, b) || a.pid - b.pid)
		.map((process) => process.threads);
}

/**
 * @param {ThreadRows} thread
 * @param {boolean} alone in its process
 * @returns {Lane}
 */
function threadLane(thread, alone) {
	const { pid, tid } = thread;
	const names = namesOf(thread);
	const name = names[names.length - 1];
	const earlier = names.length > 1 ? `, earlier ${names.slice(0, -1).join(", ")}` : "";
	return {
		kind: "thread",
		name,
		id: alone && pid === tid ? `pid ${pid}` : `tid ${tid}`,
		title: `${name} (${describeIds(thread)})${earlier}`,
		threads: [thread],
		choice: names.length === 1 ? { comm: name, pid, tid } : { pid, tid },
		nested: false,
	};
}

/**
 * @param {ThreadRows[]} threads of one process
 * @returns {Lane[]}
 */
function processLanes(threads) {
	const lanes = threads.map((thread) => threadLane(thread, threads.length === 1));
	if (threads.length === 1) return lanes;
	for (const lane of lanes) lane.nested = true;
	const { pid } = threads[0];
	const { name } = lanes.find(({ choice }) => choice.tid === pid) ?? lanes[0];
	if (threads.length > 2 * THREADS_BEFORE_FOLD) {
		const folded = threads.slice(THREADS_BEFORE_FOLD);
		/** @type {Lane} */
		const rest = {
			kind: "rest",
			name: formatCounted(folded.length, "more thread"),
			id: "",
			title: "Show or hide these threads",
			threads: folded,
			choice: { pid },
			nested: true,
		};
		for (const lane of lanes.slice(THREADS_BEFORE_FOLD)) lane.foldsInto = rest;
		lanes.splice(THREADS_BEFORE_FOLD, 0, rest);
	}
	const title = `${name} (pid ${pid}, ${threads.length} threads)`;
	return [
		{ kind: "process", name, id: `pid ${pid}`, title, threads, choice: { pid }, nested: false },
		...lanes,
	];
}

/** The lanes of a selection's event, whatever else it chose. */
export class LaneList {
	/** @type {WeakMap<Lane, import("./selection.js").Activity>} only of lanes that came in sight */
	#activities = new WeakMap();
	#recording;
	#event;
	#states;

	/** @param {Selection} selection */
	constructor(selection) {
		const threads = gatherThreads(selection);
		const processes = groupByProcess(threads);
		this.#recording = selection.recording;
		this.#states = selection.states;
		this.#event = selection.event;
		this.threadCount = threads.length;
		this.processCount = processes.length;
		/** The lane of an only process would repeat the activity strip. */
		this.lanes =
			processes.length === 1
				? threads.map((thread) => threadLane(thread, false))
				: processes.flatMap(processLanes);
		/** What fills a thread's lane: all of a slice, or else the most that any thread has. */
		this.peak = this.#states.listed.length ? this.#recording.sliceNs : this.#findPeak(threads);
		/** The weight of all threads in each slice. */
		this.totals = this.#addUp(threads);
	}

	/** @param {Selection} selection */
	isFor({ recording, event }) {
		return recording === this.#recording && event === this.#event;
	}

	/** @param {Lane} lane */
	activityOf(lane) {
		const activity = this.#activities.get(lane) ?? this.#addUp(lane.threads);
		this.#activities.set(lane, activity);
		return activity;
	}

	/** @param {ThreadRows[]} threads */
	#addUp(threads) {
		const { rows, sliceCount } = this.#recording;
		const activity = STATES.map(() => new Float64Array(sliceCount));
		for (const thread of threads)
			for (const row of thread.rows)
				activity[this.#states.of(rows.node[row])][rows.slice[row]] += weightOf(rows, row);
		return activity;
	}

	/** @param {ThreadRows[]} threads */
	#findPeak(threads) {
		const { rows, sliceCount } = this.#recording;
		const weights = new Float64Array(sliceCount);
		let peak = 1;
		for (const thread of threads) {
			weights.fill(0);
			for (const row of thread.rows)
				peak = Math.max(peak, (weights[rows.slice[row]] += weightOf(rows, row)));
		}
		return peak;
	}
}
