// waits: what a thread was doing in the time of each stack, and which code asked for a wait.

import { KIND_BLOCKED, KIND_PREEMPTED, KIND_THREAD, kindOf } from "./profile.js";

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

/**
 * What the stacks of an event end in.
 * @param {import("./profile.js").Tree} tree
 * @param {import("./profile.js").Rows} rows
 * @param {number} event
 */
function surveyLeaves(tree, rows, event) {
	const found = { blocked: false, preempted: false, other: false };
	for (let row = 0; row < rows.count; row++) {
		if (rows.event[row] !== event) continue;
		const kind = kindOf(tree.label[rows.node[row]]);
		if (kind === KIND_BLOCKED) found.blocked = true;
		else if (kind === KIND_PREEMPTED) found.preempted = true;
		else found.other = true;
	}
	return found;
}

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
		if (this.#unmarked === RUNNING) {
			this.listed = [RUNNING, BLOCKED, PREEMPTED];
			return;
		}
		const found = surveyLeaves(profile.tree, rows, event);
		if (found.blocked) this.listed.push(BLOCKED);
		if (found.preempted) this.listed.push(PREEMPTED);
		if (found.other) this.listed.push(this.#unmarked);
	}

	/** @param {number} leaf a node */
	of(leaf) {
		const kind = kindOf(this.#profile.tree.label[leaf]);
		return kind === KIND_BLOCKED
			? BLOCKED
			: kind === KIND_PREEMPTED
				? PREEMPTED
				: this.#unmarked;
	}

	/**
	 * The node whose self weight a stack is: its leaf if it ran, or else the code that asked to
	 * wait. In a stack that has no such code, that is the thread's name.
	 * @param {number} leaf
	 */
	answerableFor(leaf) {
		if (this.of(leaf) === RUNNING) return leaf;
		const { tree, onlyWaits } = this.#profile;
		let node = leaf;
		while (kindOf(tree.label[node]) !== KIND_THREAD && onlyWaits.has(tree.label[node]))
			node = tree.parent[node];
		return node;
	}
}
