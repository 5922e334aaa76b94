// shaping: does to a profile what --focus, --hide and --collapse-recursion do; see profile/shaper.c.

import { KIND_TRUNCATED, kindOf, makeRows, makeTree, nameOf } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Rows} Rows
 * @typedef {import("./profile.js").Tree} Tree
 *
 * @typedef {object} Shaping
 * @property {boolean[] | null} focused by name; null keeps all samples
 * @property {boolean[] | null} hidden by name
 * @property {boolean} collapses
 */

/**
 * For each node: whether its stack is kept, the node at which that stack now ends, and the new
 * parent of a node that stays.
 * @param {Tree} tree
 * @param {Shaping} shaping
 */
function rewire({ count, parent, label }, { focused, hidden, collapses }) {
	const kept = new Uint8Array(count).fill(Number(!focused));
	const [leaf, caller] = [0, 1].map(() => new Uint32Array(count));
	for (let node = 1; node < count; node++) {
		leaf[node] = node;
		if (!parent[node]) continue;
		const [name, above] = [nameOf(label[node]), leaf[parent[node]]];
		kept[node] = focused?.[name] ? 1 : kept[parent[node]];
		if (hidden?.[name] && kindOf(label[node]) < KIND_TRUNCATED) leaf[node] = above;
		// Of a run of one function the innermost frame stays, with its line.
		const repeats = collapses && parent[above] && nameOf(label[above]) === name;
		caller[node] = repeats ? caller[above] : above;
	}
	return { kept, leaf, caller };
}

/**
 * The tree of the nodes that lead to a leaf, and where each old node is in it.
 * @param {Profile} profile
 * @param {Uint32Array} caller
 * @param {Uint32Array} size 1 for each leaf to start with
 */
function rebuild({ tree, sites, names }, caller, size) {
	for (let node = tree.count - 1; node > 0; node--)
		if (size[node]) size[caller[node]] = (size[caller[node]] || 1) + size[node];
	const count = size[0] || 1;
	const [parent, end, site] = [0, 1, 2].map(() => new Uint32Array(count));
	const [place, nextChild] = [0, 1].map(() => new Uint32Array(tree.count));
	[end[0], nextChild[0]] = [count, 1];
	for (let node = 1; node < tree.count; node++) {
		if (!size[node]) continue;
		const at = (place[node] = nextChild[caller[node]]);
		end[at] = nextChild[caller[node]] += size[node];
		nextChild[node] = at + 1;
		parent[at] = place[caller[node]];
		site[at] = tree.site[node];
	}
	return { place, tree: makeTree(parent, end, site, sites, names.length) };
}

/**
 * @param {Rows} rows
 * @param {Uint8Array} kept by node
 * @param {Uint32Array} moved by node
 */
function moveRows(rows, kept, moved) {
	const made = makeRows(rows.node.reduce((sum, node) => sum + kept[node], 0));
	for (let row = 0, to = 0; row < rows.count; row++) {
		if (!kept[rows.node[row]]) continue;
		made.node[to] = moved[rows.node[row]];
		made.event[to] = rows.event[row];
		made.thread[to] = rows.thread[row];
		made.slice[to] = rows.slice[row];
		made.samples[to] = rows.samples[row];
		made.high[to] = rows.high[row];
		made.low[to++] = rows.low[row];
	}
	return made;
}

/**
 * @param {Profile} profile
 * @param {Shaping} shaping
 * @returns {Profile}
 */
export function shapeProfile(profile, shaping) {
	if (!shaping.focused && !shaping.hidden && !shaping.collapses) return profile;
	const { kept, leaf, caller } = rewire(profile.tree, shaping);
	const size = new Uint32Array(profile.tree.count);
	for (const { rows } of profile.recordings)
		for (const node of rows.node) if (kept[node]) size[leaf[node]] = 1;
	const { place, tree } = rebuild(profile, caller, size);
	const moved = leaf.map((node) => place[node]);
	const recordings = profile.recordings.map((recording) => ({
		...recording,
		rows: moveRows(recording.rows, kept, moved),
	}));
	return { ...profile, tree, recordings };
}
