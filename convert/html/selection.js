// selection: adds up the samples of one event, some threads and a range of time.

import { KIND_THREAD, WEIGHT_SPLIT, functionOf, kindOf } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Recording} Recording
 * @typedef {import("./profile.js").Tree} Tree
 * @typedef {{first: number, last: number}} SliceRange
 * @typedef {(thread: Recording["threads"][0]) => boolean} ThreadTest
 */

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

	/**
	 * @param {Tree} tree
	 * @param {Recording} recording
	 * @param {string} eventName
	 * @param {ThreadTest} keepsThread
	 * @param {SliceRange | null} range
	 */
	constructor(tree, recording, eventName, keepsThread, range) {
		const { rows } = recording;
		const event = recording.events.findIndex(
			(each) => (each.comparedAs ?? each.name) === eventName,
		);
		const keptThreads = recording.threads.map(keepsThread);
		const { first, last } = range ?? { first: 0, last: recording.sliceCount };
		const [weights, samples] = [0, 1].map(() => new Float64Array(tree.count));
		const activity = new Float64Array(recording.sliceCount);
		let [high, low, sampleCount] = [0, 0, 0];
		for (let row = 0; row < rows.count; row++) {
			if (rows.event[row] !== event || !keptThreads[rows.thread[row]]) continue;
			const weight = rows.high[row] * WEIGHT_SPLIT + rows.low[row];
			activity[rows.slice[row]] += weight;
			if (rows.slice[row] < first || rows.slice[row] > last) continue;
			weights[rows.node[row]] += weight;
			samples[rows.node[row]] += rows.samples[row];
			high += rows.high[row];
			low += rows.low[row];
			sampleCount += rows.samples[row];
		}
		this.tree = tree;
		this.recording = recording;
		this.eventName = recording.events[event]?.name ?? eventName;
		this.unit = recording.events[event]?.nanoseconds ? " ns" : "";
		/** The weight in each slice, whatever the range. */
		this.activity = activity;
		this.exactWeight = BigInt(high) * BigInt(WEIGHT_SPLIT) + BigInt(low);
		this.sampleCount = sampleCount;
		this.ownSamples = samples;
		this.weights = new Tally(tree, weights);
		this.weight = this.weights.total[0];
	}

	get samples() {
		return (this.#samples ??= new Tally(this.tree, this.ownSamples));
	}
}

/**
 * The weight of each function, by functionOf(). A stack counts once towards the total of a
 * function, however often it holds it.
 * @param {Profile} profile
 * @param {Tally} tally
 */
export function tallyFunctions({ tree, names }, tally) {
	const [own, total] = [0, 1].map(() => new Float64Array(names.length * 2));
	const [countedUntil, label] = [0, 1].map(() => new Uint32Array(names.length * 2));
	const heaviest = new Float64Array(names.length * 2);
	for (let node = 1; node < tree.count; node++) {
		if (!tally.total[node] || kindOf(tree.label[node]) === KIND_THREAD) continue;
		const id = functionOf(tree.label[node]);
		own[id] += tally.own[node];
		if (node < countedUntil[id]) continue;
		countedUntil[id] = tree.end[node];
		total[id] += tally.total[node];
		if (tally.total[node] > heaviest[id]) {
			heaviest[id] = tally.total[node];
			label[id] = tree.label[node];
		}
	}
	return { own, total, label };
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
