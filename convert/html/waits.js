// waits: what a thread was doing in the time of each stack, and which code asked for a wait.

import { KIND_BLOCKED, KIND_PREEMPTED, KIND_TRUNCATED, kindOf, nameOf } from "./profile.js";

/** `colour` names a variable in page.css. The last two are for recordings that tell less. */
export const STATES = [
	{ name: "Running", colour: "running", meaning: "On a CPU" },
	{ name: "Blocked", colour: "blocked", meaning: "Waiting for a lock, I/O, a timer or the like" },
	{ name: "Preempted", colour: "preempted", meaning: "Ready to run, and waiting for a CPU" },
	{
		name: "Waiting",
		colour: "waiting",
		meaning: "Blocked or preempted; the recording does not tell which",
	},
	{
		name: "Unknown",
		colour: "waiting",
		meaning: "Running or waiting; the recording does not tell which",
	},
];
export const [RUNNING, BLOCKED, PREEMPTED, WAITING, UNKNOWN] = STATES.keys();

const UNKNOWN_STATE = "[unknown state]";

/** The states of one event of a recording. An event without waits is all RUNNING. */
export class EventStates {
	/** @type {number[]} those to tell apart; none for an event without waits */
	listed = [];
	#unmarked = RUNNING;
	#profile;

	/**
	 * @param {import("./profile.js").Profile} profile
	 * @param {import("./profile.js").Recording} recording
	 * @param {number} event
	 */
	constructor(profile, { events, rows }, event) {
		this.#profile = profile;
		const waits = events[event]?.waits;
		if (!waits) return;
		// Old kernels and some recorders don't mark waits, which must not pass for running.
		this.#unmarked = waits === "all" ? WAITING : waits === "unmarked" ? UNKNOWN : RUNNING;
		const found = new Set(this.#unmarked === RUNNING ? [RUNNING, BLOCKED, PREEMPTED] : []);
		for (let row = 0; row < rows.count; row++)
			if (rows.event[row] === event) found.add(this.of(rows.node[row]));
		this.listed = [...found].sort();
	}

	/** @param {number} leaf a node */
	of(leaf) {
		const label = this.#profile.tree.label[leaf];
		const kind = kindOf(label);
		if (kind === KIND_BLOCKED) return BLOCKED;
		if (kind === KIND_PREEMPTED) return PREEMPTED;
		return kind === KIND_TRUNCATED && this.#profile.names[nameOf(label)] === UNKNOWN_STATE
			? UNKNOWN
			: this.#unmarked;
	}

	/**
	 * The node whose self weight a stack is: its leaf if it ran, or else the code that asked to
	 * wait. In a stack that has no such code, that is the outermost frame.
	 * @param {number} leaf
	 */
	answerableFor(leaf) {
		if (this.of(leaf) === RUNNING) return leaf;
		const { parent, label, onlyWaits } = this.#profile.tree;
		let node = leaf;
		while (parent[parent[node]] && onlyWaits[nameOf(label[node])]) node = parent[node];
		return node;
	}
}
