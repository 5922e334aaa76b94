// profile: decodes the data that convert/html.c embeds, which describes the encoding.

/** As in enum frame_kind, which leaves room for a thread's name. */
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
 * @property {string} lost
 *
 * @typedef {RecordingFacts & {rows: Rows, sliceCount: number}} Recording
 *
 * @typedef {object} PageFacts
 * @property {string} title
 * @property {string} version
 * @property {{key: string, value: string}[]} labels
 * @property {{warning: boolean, text: string}[]} notices
 * @property {boolean} normalize
 * @property {string[]} names
 *
 * @typedef {{count: number, packed: string}} Packed
 * @typedef {PageFacts & {nodes: Packed, onlyWaits?: Packed, recordings: (RecordingFacts & {rows: Packed})[]}} PageData
 *
 * Nodes are in preorder: node 0 is the root, its children are thread names, and the descendants
 * of a node follow it up to its `end`.
 * @typedef {{count: number, parent: Uint32Array, end: Uint32Array, label: Uint32Array}} Tree
 *
 * The second recording, if there is one, is the base. `onlyWaits` has the labels of code that
 * waits on behalf of its caller.
 * @typedef {PageFacts & {tree: Tree, onlyWaits: Set<number>, recordings: Recording[]}} Profile
 */

/** @param {number} label */
export const nameOf = (label) => label >>> 3;
/** @param {number} label */
export const kindOf = (label) => label & 7;

export const FUNCTIONS_PER_NAME = 3;

/**
 * Inlined or not, a function is one function; a namesake in the kernel is another, as is a thread.
 * @param {number} label
 */
export function functionOf(label) {
	const kind = kindOf(label);
	const namesake = kind === KIND_KERNEL ? 1 : kind === KIND_THREAD ? 2 : 0;
	return nameOf(label) * FUNCTIONS_PER_NAME + namesake;
}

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
 * @param {Packed} nodes
 * @returns {Tree}
 */
function decodeTree({ count, packed }) {
	const reader = new VarintReader(packed);
	const [parent, end, label] = [0, 1, 2].map(() => new Uint32Array(count));
	end.fill(count);
	label[0] = KIND_THREAD;
	for (let node = 1; node < count; node++) {
		let above = node - 1;
		for (let steps = reader.next(); steps > 0; steps--) {
			end[above] = node;
			above = parent[above];
		}
		parent[node] = above;
		label[node] = reader.next();
	}
	return { count, parent, end, label };
}

/**
 * @param {RecordingFacts & {rows: Packed}} recording
 * @returns {Recording}
 */
function decodeRecording(recording) {
	const { count, packed } = recording.rows;
	const reader = new VarintReader(packed);
	const [event, thread, node, slice, low] = [0, 1, 2, 3, 4].map(() => new Uint32Array(count));
	const [samples, high] = [0, 1].map(() => new Float64Array(count));
	let sliceCount = 1;
	for (let row = 0; row < count; row++) {
		event[row] = reader.next();
		thread[row] = reader.next();
		node[row] = reader.next();
		slice[row] = reader.next();
		samples[row] = reader.next();
		high[row] = reader.next();
		low[row] = reader.next();
		sliceCount = Math.max(sliceCount, slice[row] + 1);
	}
	const rows = { count, event, thread, node, slice, samples, high, low };
	return { ...recording, rows, sliceCount };
}

/** @param {Packed} labels */
function decodeLabels({ count, packed }) {
	const reader = new VarintReader(packed);
	return new Set(Array.from({ length: count }, () => reader.next()));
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
	const { nodes, onlyWaits, recordings, ...facts } = JSON.parse(json);
	pairEvents(recordings);
	return {
		...facts,
		tree: decodeTree(nodes),
		onlyWaits: decodeLabels(onlyWaits ?? { count: 0, packed: "" }),
		recordings: recordings.map(decodeRecording),
	};
}
