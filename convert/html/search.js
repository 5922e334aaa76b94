// search: which frames match what the user typed, and how much of the profile holds one.

import { shortNameOf } from "./names.js";
import { KIND_THREAD, kindOf, nameOf } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */

/**
 * @param {string} query text to find, or a /regular expression/
 * @returns {(name: string) => boolean}
 * @throws {SyntaxError}
 */
function compileQuery(query) {
	const parts = /^\/(.+)\/(i?)$/.exec(query);
	if (parts) {
		const pattern = new RegExp(parts[1], parts[2]);
		return (name) => pattern.test(name);
	}
	const lower = query.toLowerCase();
	return (name) => name.toLowerCase().includes(lower);
}

export class Search {
	/** @type {(name: string) => boolean} */
	#test;
	#profile;

	/**
	 * @param {Profile} profile
	 * @param {string} query as for compileQuery(), or an "exact name", or module:NAME
	 * @param {boolean} inWholeNames or else without their template arguments
	 * @throws {SyntaxError}
	 */
	constructor(profile, query, inWholeNames) {
		const { tree, sites, names, modules } = profile;
		this.#profile = profile;
		this.exactName = /^"(.+)"$/.exec(query)?.[1];
		this.module = /^module:([^:].*)$/.exec(query)?.[1];
		this.#test = this.exactName ? (name) => name === this.exactName : compileQuery(query);
		// Whoever spells out an argument asks for them.
		const readsWhole = inWholeNames || Boolean(this.exactName) || /^[^/]*<[^…]/.test(query);
		const byName = names.map(
			(name, index) =>
				(readsWhole && this.#test(name)) || this.#test(shortNameOf(profile, index)),
		);
		/** By site. */
		this.matched = Uint8Array.from(sites.label, (label, site) =>
			Number(
				this.module ? modules[sites.module[site]] === this.module : byName[nameOf(label)],
			),
		);
		// A program's thread often has the name of one of its functions.
		const isThread = (/** @type {number} */ at) => kindOf(sites.label[at]) === KIND_THREAD;
		if (this.exactName && this.matched.some((matches, at) => matches && !isThread(at)))
			this.matched = this.matched.map((matches, at) => Number(matches && !isThread(at)));

		const { count, parent, site } = tree;
		const [above, below] = [0, 1].map(() => new Uint8Array(count));
		for (let node = 1; node < count; node++) {
			below[node] = this.matched[site[node]];
			above[node] = below[node] | above[parent[node]];
		}
		for (let node = count - 1; node > 0; node--) below[parent[node]] |= below[node];
		/** By node: whether it or a caller matches, and whether it or a callee does. */
		this.above = above;
		this.below = below;
	}

	/**
	 * The functions or modules that a table keeps, or null if it keeps all and marks one.
	 * @param {boolean} ofModules
	 */
	narrow(ofModules) {
		if (this.exactName || (ofModules && this.module)) return null;
		const { sites, modules } = this.#profile;
		/** @type {Set<number>} */
		const kept = new Set();
		this.matched.forEach((matches, site) => {
			if (matches) kept.add(ofModules ? sites.module[site] : nameOf(sites.label[site]));
		});
		if (ofModules) modules.forEach((name, index) => this.#test(name) && kept.add(index));
		return kept;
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
