// profile: decodes the data that convert/html.c embeds, which describes the encoding.

/** As in enum frame_kind. From "truncated" on they are markers, which are no code. */
export const KINDS = [
	"user",
	"kernel",
	"jit",
	"inlined",
	"truncated",
	"thread",
	"blocked",
	"preempted",
];
export const KIND_KERNEL = 1;
export const KIND_TRUNCATED = 4;
export const KIND_THREAD = 5;
export const KIND_BLOCKED = 6;
export const KIND_PREEMPTED = 7;

/** A weight is kept as high * WEIGHT_SPLIT + low, so that doubles add up each part exactly. */
export const WEIGHT_SPLIT = 2 ** 21;

/**
 * @typedef {object} Rows
 * @property {number} count
 * @property {Uint32Array} event
 * @property {Uint32Array} thread
 * @property {Uint32Array} node
 * @property {Uint32Array} slice
 * @property {Float64Array} samples
 * @property {Float64Array} high
 * @property {Uint32Array} low
 *
 * @typedef {{name: string, nanoseconds: boolean, waits?: "marked" | "unmarked" | "all", comparedAs?: string}} EventFacts
 * @typedef {{comm: string, pid: number, tid: number}} Thread
 *
 * @typedef {object} RecordingFacts
 * @property {string[]} files
 * @property {EventFacts[]} events
 * @property {Thread[]} threads
 * @property {number} sliceNs
 * @property {number} durationNs
 * @property {number} startSeconds since the epoch, or 0
 * @property {{startNs: number, offsetSeconds: number}} [timeOfDay] on an axis that files share: how
 *     long after `startSeconds` it starts, and the zone in which the page was made
 * @property {string} lost
 * @property {[number, number][]} losses a time and a count, for those that have a time
 * @property {{from?: number | null, to?: number | null}} window see convert/html_filters.h
 *
 * Times count from the first sample. Slice 0 starts at `originNs`, and --time has left only what
 * lies from `fromNs` to `toNs`.
 * @typedef {{sliceCount: number, originNs: number, fromNs: number, toNs: number}} Axis
 * @typedef {RecordingFacts & Axis & {rows: Rows, sampleCount: number}} Recording
 *
 * @typedef {object} PageFacts
 * @property {string} title
 * @property {string} version
 * @property {{key: string, value: string}[]} labels
 * @property {{warning: boolean, text: string}[]} notices
 * @property {boolean} normalize
 * @property {string[]} filters see convert/html_filters.h, also for the next
 * @property {string[]} reshapings
 * @property {string[]} names
 * @property {(string | number)[][]} shorter see convert/html_names.h
 * @property {string[]} modules
 * @property {string[]} sourceFiles
 * @property {({problem?: string, lines: Record<number, string>} | null)[]} [sources] by source file
 *
 * @typedef {{count: number, packed: string}} Packed
 * @typedef {PageFacts & {sites: Packed, nodes: Packed, recordings: (RecordingFacts & {rows: Packed})[]}} PageData
 *
 * A label is a name and a kind. A line of 0 is unknown.
 * @typedef {Record<"label" | "module" | "file" | "line" | "onlyWaits", Uint32Array>} Sites
 *
 * Nodes are in preorder: node 0 is the root, its children are thread names, and the descendants
 * of a node follow it up to its `end`. Siblings may have the same name. `onlyWaits` is by name, and
 * marks code that waits on behalf of its caller.
 * @typedef {Record<"parent" | "end" | "site" | "label", Uint32Array> & {count: number, onlyWaits: Uint8Array}} Tree
 *
 * The second recording, if there is one, is the base.
 * @typedef {PageFacts & {sites: Sites, tree: Tree, recordings: Recording[]}} Profile
 */

/** @param {number} label */
export const nameOf = (label) => label >>> 3;
/** @param {number} label */
export const kindOf = (label) => label & 7;

/**
 * @param {Recording} recording
 * @param {string} name
 * @returns {number} -1 if the recording lacks it
 */
export function findEvent({ events }, name) {
	return events.findIndex((each) => (each.comparedAs ?? each.name) === name);
}

/**
 * @param {Rows} rows
 * @param {number} row
 */
export const weightOf = (rows, row) => rows.high[row] * WEIGHT_SPLIT + rows.low[row];

/**
 * @param {number} count
 * @returns {Rows}
 */
export function makeRows(count) {
	const [event, thread, node, slice, low] = [0, 1, 2, 3, 4].map(() => new Uint32Array(count));
	const [samples, high] = [0, 1].map(() => new Float64Array(count));
	return { count, event, thread, node, slice, samples, high, low };
}

/**
 * @param {Uint32Array} parent
 * @param {Uint32Array} end
 * @param {Uint32Array} site
 * @param {Sites} sites
 * @param {number} nameCount
 * @returns {Tree}
 */
export function makeTree(parent, end, site, sites, nameCount) {
	const count = parent.length;
	const [label, onlyWaits] = [new Uint32Array(count), new Uint8Array(nameCount)];
	label[0] = KIND_THREAD;
	for (let node = 1; node < count; node++) {
		label[node] = sites.label[site[node]];
		if (sites.onlyWaits[site[node]]) onlyWaits[nameOf(label[node])] = 1;
	}
	return { count, parent, end, site, label, onlyWaits };
}

class VarintReader {
	/** @param {string} base64 */
	constructor(base64) {
		this.bytes = atob(base64);
		this.at = 0;
	}

	next() {
		let value = 0;
		for (let scale = 1; ; scale *= 128) {
			const byte = this.bytes.charCodeAt(this.at++);
			value += (byte & 127) * scale;
			if (!(byte & 128)) return value;
		}
	}
}

/**
 * @param {Packed} sites
 * @returns {Sites}
 */
function decodeSites({ count, packed }) {
	const reader = new VarintReader(packed);
	const [label, module, file, line, onlyWaits] = [0, 1, 2, 3, 4].map(
		() => new Uint32Array(count),
	);
	for (let site = 0; site < count; site++) {
		const [name, kind] = [reader.next(), reader.next()];
		label[site] = (name << 3) | kindOf(kind);
		onlyWaits[site] = kind >> 3;
		module[site] = reader.next();
		file[site] = reader.next();
		line[site] = reader.next();
	}
	return { label, module, file, line, onlyWaits };
}

/**
 * @param {Packed} nodes
 * @param {Sites} sites
 * @param {number} nameCount
 */
function decodeTree({ count, packed }, sites, nameCount) {
	const reader = new VarintReader(packed);
	const [parent, end, site] = [0, 1, 2].map(() => new Uint32Array(count));
	end.fill(count);
	for (let node = 1; node < count; node++) {
		let above = node - 1;
		for (let steps = reader.next(); steps > 0; steps--) {
			end[above] = node;
			above = parent[above];
		}
		parent[node] = above;
		site[node] = reader.next();
	}
	return makeTree(parent, end, site, sites, nameCount);
}

/**
 * @param {RecordingFacts & {rows: Packed}} recording
 * @returns {Recording}
 */
function decodeRecording(recording) {
	const { from, to } = recording.window;
	const { sliceNs, durationNs } = recording;
	const reader = new VarintReader(recording.rows.packed);
	const rows = makeRows(recording.rows.count);
	let [first, last, sampleCount] = [Infinity, 0, 0];
	for (let row = 0, node = 0; row < rows.count; row++) {
		rows.node[row] = node += reader.next();
		rows.event[row] = reader.next();
		rows.thread[row] = reader.next();
		const slice = (rows.slice[row] = reader.next());
		sampleCount += rows.samples[row] = reader.next();
		rows.high[row] = reader.next();
		rows.low[row] = reader.next();
		first = Math.min(first, slice);
		last = Math.max(last, slice);
	}
	// What --time left out was not idle, so the axis starts after it.
	if (from === undefined || !rows.count) first = 0;
	else if (from !== null) first = Math.min(first, Math.floor(from / sliceNs));
	if (first) rows.slice = rows.slice.map((slice) => slice - first);
	const originNs = first * sliceNs;
	const toNs = Math.min(durationNs, to === null ? (last + 1) * sliceNs : (to ?? Infinity));
	const fromNs = Math.min(from ?? originNs, toNs);
	return {
		...recording,
		rows,
		sampleCount,
		sliceCount: last - first + 1,
		originNs,
		fromNs,
		toNs,
	};
}

/**
 * If the recordings share no event, the base's first stands in for the other's, as in to-folded.
 * @param {RecordingFacts[]} recordings
 */
function pairEvents([after, before]) {
	if (!after.events.length || !before?.events.length) return;
	const names = new Set(after.events.map(({ name }) => name));
	if (!before.events.some(({ name }) => names.has(name)))
		before.events[0].comparedAs = after.events[0].name;
}

/**
 * @param {string} json
 * @returns {Profile}
 */
export function decodeProfile(json) {
	/** @type {PageData} */
	const { sites: packedSites, nodes, recordings, ...facts } = JSON.parse(json);
	const sites = decodeSites(packedSites);
	pairEvents(recordings);
	return {
		...facts,
		sites,
		tree: decodeTree(nodes, sites, facts.names.length),
		recordings: recordings.map(decodeRecording),
	};
}
