// ranking: weights by function, module, call and line, by the rules of profile/ranking.h.

import { KIND_PREEMPTED, kindOf, nameOf } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./selection.js").Tally} Tally
 * @typedef {import("./waits.js").EventStates} EventStates
 *
 * Sorts the nodes of the tree into `count` groups. A key of -1 is none of them.
 * @typedef {{count: number, keyOf: (node: number) => number}} Grouping
 */

/**
 * The weight of each group. A stack counts once towards a total, however often it has the group.
 * Of several kinds a group has the first, so it is inlined only if it always is.
 * @param {Profile} profile
 * @param {Grouping} grouping
 * @param {Tally} tally
 * @param {EventStates} states
 */
export function rank({ tree }, { count, keyOf }, tally, states) {
	const [own, total] = [0, 1].map(() => new Float64Array(count));
	const countedUntil = new Uint32Array(count);
	const kind = new Uint8Array(count).fill(KIND_PREEMPTED);
	for (let node = 1; node < tree.count; node++) {
		if (!tally.total[node]) continue;
		const owner = tally.own[node] ? keyOf(states.answerableFor(node)) : -1;
		if (owner >= 0) own[owner] += tally.own[node];
		const key = keyOf(node);
		if (key < 0) continue;
		kind[key] = Math.min(kind[key], kindOf(tree.label[node]));
		if (!tree.parent[node]) {
			// A thread's name is no frame, but stands for the stacks whose frames are all hidden.
			total[key] += tally.own[node];
		} else if (node >= countedUntil[key]) {
			countedUntil[key] = tree.end[node];
			total[key] += tally.total[node];
		}
	}
	return { own, total, kind };
}

/**
 * @param {Profile} profile
 * @returns {Grouping}
 */
export function byFunction({ tree, names }) {
	return { count: names.length, keyOf: (node) => nameOf(tree.label[node]) };
}

/**
 * @param {Profile} profile
 * @param {number | null} name only the frames of this function
 * @returns {Grouping}
 */
export function byModule({ tree, sites, modules }, name = null) {
	return {
		count: modules.length,
		keyOf: (node) =>
			name === null || nameOf(tree.label[node]) === name ? sites.module[tree.site[node]] : -1,
	};
}

/**
 * The calls to or from one function, by the name at their other end.
 * @param {Profile} profile
 * @param {number} name
 * @param {"callers" | "callees"} side
 * @returns {Grouping}
 */
export function byCall({ tree: { parent, label }, names }, name, side) {
	return {
		count: names.length,
		keyOf(node) {
			if (!parent[parent[node]]) return -1;
			const caller = nameOf(label[parent[node]]);
			const callee = nameOf(label[node]);
			if (side === "callers") return callee === name ? caller : -1;
			return caller === name ? callee : -1;
		},
	};
}

/**
 * The lines of one function. Each key is the first site on its line.
 * @param {Profile} profile
 * @param {number} name
 * @returns {Grouping}
 */
export function byLine({ tree, sites }, name) {
	const keys = new Int32Array(sites.label.length).fill(-1);
	/** @type {Map<string, number>} */
	const firstSites = new Map();
	sites.label.forEach((label, site) => {
		if (nameOf(label) !== name) return;
		const place = `${sites.file[site]}:${sites.line[site]}`;
		firstSites.set(place, (keys[site] = firstSites.get(place) ?? site));
	});
	return { count: keys.length, keyOf: (node) => keys[tree.site[node]] };
}
