// selection: adds up the samples of one event, some threads and a range of time.

import { WEIGHT_SPLIT, findEvent, weightOf } from "./profile.js";
import { EventStates, STATES } from "./waits.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Recording} Recording
 * @typedef {import("./profile.js").Thread} Thread
 * @typedef {import("./profile.js").Tree} Tree
 * @typedef {{first: number, last: number}} SliceRange
 * @typedef {Partial<Thread>} ThreadChoice the threads that have all of its fields
 * @typedef {Float64Array[]} Activity for each of STATES, the weight in each slice
 *
 * @typedef {object} Choice
 * @property {string} eventName
 * @property {ThreadChoice} threads
 * @property {number | null} state null for all of the time
 * @property {SliceRange | null} range
 */

/**
 * @param {ThreadChoice} choice
 * @param {Thread} thread
 */
export function choosesThread({ comm, pid, tid }, thread) {
	return (
		(comm ?? thread.comm) === thread.comm &&
		(pid ?? thread.pid) === thread.pid &&
		(tid ?? thread.tid) === thread.tid
	);
}

/**
 * As in "70/72/worker", "70/" or "//worker".
 * @param {ThreadChoice} choice
 */
export function encodeThreadChoice({ comm, pid, tid }) {
	return `${pid ?? ""}/${tid ?? ""}${comm === undefined ? "" : `/${comm}`}`;
}

/** An amount for each node of the tree: its own, and with all that it calls. */
export class Tally {
	/**
	 * @param {Tree} tree
	 * @param {Float64Array} own
	 */
	constructor({ count, parent }, own) {
		const total = own.slice();
		for (let node = count - 1; node > 0; node--) total[parent[node]] += total[node];
		this.own = own;
		this.total = total;
	}
}

export class Selection {
	/** @type {Tally | undefined} */
	#samples;
	/** @type {Tally[] | undefined} */
	#parts;
	/** @type {Tally | undefined} */
	#selfWeights;

	/**
	 * @param {Profile} profile
	 * @param {Recording} recording
	 * @param {Choice} choice
	 */
	constructor(profile, recording, choice) {
		const { tree } = profile;
		const { rows } = recording;
		const event = findEvent(recording, choice.eventName);
		const states = new EventStates(profile, recording, event);
		const keptThreads = recording.threads.map((each) => choosesThread(choice.threads, each));
		const { first, last } = choice.range ?? { first: 0, last: recording.sliceCount };
		const [weights, samples] = [0, 1].map(() => new Float64Array(tree.count));
		const activity = STATES.map(() => new Float64Array(recording.sliceCount));
		const stateWeights = new Float64Array(STATES.length);
		let [high, low, sampleCount] = [0, 0, 0];
		for (let row = 0; row < rows.count; row++) {
			if (rows.event[row] !== event || !keptThreads[rows.thread[row]]) continue;
			const weight = weightOf(rows, row);
			const state = states.of(rows.node[row]);
			const inRange = rows.slice[row] >= first && rows.slice[row] <= last;
			if (inRange) stateWeights[state] += weight;
			if (state !== (choice.state ?? state)) continue;
			activity[state][rows.slice[row]] += weight;
			if (!inRange) continue;
			weights[rows.node[row]] += weight;
			samples[rows.node[row]] += rows.samples[row];
			high += rows.high[row];
			low += rows.low[row];
			sampleCount += rows.samples[row];
		}
		this.profile = profile;
		this.tree = tree;
		this.recording = recording;
		this.choice = choice;
		this.event = event;
		this.states = states;
		this.eventName = recording.events[event]?.name ?? choice.eventName;
		this.isTime = recording.events[event]?.nanoseconds ?? false;
		/** Whatever the range. */
		this.activity = activity;
		/** For each of STATES, whichever is chosen. */
		this.stateWeights = stateWeights;
		this.exactWeight = BigInt(high) * BigInt(WEIGHT_SPLIT) + BigInt(low);
		this.sampleCount = sampleCount;
		this.ownSamples = samples;
		this.weights = new Tally(tree, weights);
		this.weight = this.weights.total[0];
	}

	get samples() {
		return (this.#samples ??= new Tally(this.tree, this.ownSamples));
	}

	/** The weights in each of `states.listed`. */
	get parts() {
		return (this.#parts ??= this.states.listed.map((state) => {
			const own = this.weights.own.map((weight, node) =>
				this.states.of(node) === state ? weight : 0,
			);
			return new Tally(this.tree, own);
		}));
	}

	/** The weights, with each wait moved to the code that asked for it. */
	get selfWeights() {
		if (!this.states.listed.length) return this.weights;
		if (this.#selfWeights) return this.#selfWeights;
		const own = new Float64Array(this.tree.count);
		this.weights.own.forEach((weight, node) => {
			if (weight) own[this.states.answerableFor(node)] += weight;
		});
		return (this.#selfWeights = new Tally(this.tree, own));
	}
}

/** What is on show: a selection, and perhaps one of the base to compare it with. */
export class View {
	/**
	 * @param {Selection[]} selections
	 * @param {boolean} normalize
	 * @param {string} widths in a comparison, "before", "after" or "both"
	 */
	constructor(selections, normalize, widths) {
		this.selections = selections;
		this.after = selections[0];
		/** @type {Selection | undefined} */
		this.before = selections[1];
		this.scaled = Boolean(normalize && this.before?.weight && this.after.weight);
		this.widths = this.before ? widths : "after";
	}

	/**
	 * A weight of the base, as it is compared.
	 * @param {number} weight
	 */
	scale(weight) {
		if (!this.scaled || !this.before) return weight;
		return Math.round((weight / this.before.weight) * this.after.weight);
	}

	/**
	 * What sets a frame's width. It is not rounded, so children fit in their parent.
	 * @param {(tally: Tally) => number} measure
	 */
	width(measure) {
		const after = this.widths === "before" ? 0 : measure(this.after.weights);
		if (!this.before || this.widths === "after") return after;
		const factor = this.scaled ? this.after.weight / this.before.weight : 1;
		return after + measure(this.before.weights) * factor;
	}
}
