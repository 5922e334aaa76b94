// search: which frames match what the user typed, and how much of the profile holds one.

import { nameOf } from "./profile.js";

/** @param {string} query */
function wholeNameIn(query) {
	return /^"(.+)"$/.exec(query)?.[1];
}

/**
 * @param {string} query text to find, a "whole name" or a /regular expression/
 * @returns {(name: string) => boolean}
 * @throws {SyntaxError}
 */
function compileQuery(query) {
	const whole = wholeNameIn(query);
	if (whole) return (name) => name === whole;
	const parts = /^\/(.+)\/(i?)$/.exec(query);
	if (parts) {
		const pattern = new RegExp(parts[1], parts[2]);
		return (name) => pattern.test(name);
	}
	const lower = query.toLowerCase();
	return (name) => name.toLowerCase().includes(lower);
}

export class Search {
	/**
	 * @param {import("./profile.js").Profile} profile
	 * @param {string} query
	 * @throws {SyntaxError}
	 */
	constructor({ tree, names }, query) {
		const { count, parent, label } = tree;
		const matched = Uint8Array.from(names.map(compileQuery(query)), Number);
		const [above, below] = [0, 1].map(() => new Uint8Array(count));
		for (let node = 1; node < count; node++) {
			below[node] = matched[nameOf(label[node])];
			above[node] = below[node] | above[parent[node]];
		}
		for (let node = count - 1; node > 0; node--) below[parent[node]] |= below[node];
		this.wholeName = wholeNameIn(query);
		/** By name. */
		this.matched = matched;
		/** By node: whether it or a caller matches, and whether it or a callee does. */
		this.above = above;
		this.below = below;
	}

	/**
	 * The weight of the stacks that hold a match. Each counts once.
	 * @param {import("./selection.js").Tally} tally
	 */
	weightIn({ own }) {
		let weight = 0;
		for (let node = 1; node < own.length; node++) if (this.above[node]) weight += own[node];
		return weight;
	}
}
