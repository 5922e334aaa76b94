// frames: the boxes of the graph, as a tree that is expanded only where somebody looks.
//
// A frame stands for a set of nodes with one label. Top down, its children come from their
// children. Inverted, they come from their parents, and each node weighs as much as the leaf that
// it was reached from. There a wait starts at the code that asked for it, as in the table.

import { KIND_THREAD, functionOf, kindOf, nameOf } from "./profile.js";

/**
 * @typedef {import("./selection.js").Tally} Tally
 * @typedef {import("./search.js").Search} Search
 *
 * @typedef {object} Shape
 * @property {import("./profile.js").Profile} profile
 * @property {import("./selection.js").View} view
 * @property {boolean} inverted
 * @property {boolean} merged without the frames of thread names
 */

export class Frame {
	/** @type {Frame[] | undefined} */
	#children;
	/** @type {number[] | undefined} */
	#parts;

	/**
	 * @param {Shape} shape
	 * @param {Frame | null} parent
	 * @param {number} label
	 */
	constructor(shape, parent, label) {
		this.shape = shape;
		this.parent = parent;
		this.label = label;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {number[]} */
		this.nodes = [];
		/** @type {number[]} for each node, if inverted */
		this.leaves = shape.inverted ? [] : this.nodes;
		/** In the units of View.width(); `start` counts from the parent's. */
		this.start = 0;
		this.width = 0;
	}

	/** @param {Shape} shape */
	static root(shape) {
		const root = new Frame(shape, null, KIND_THREAD);
		root.nodes.push(0);
		root.width = shape.view.width((tally) => root.total(tally));
		return root;
	}

	get name() {
		return this.parent ? this.shape.profile.names[nameOf(this.label)] : "all";
	}

	get kind() {
		return kindOf(this.label);
	}

	/** @param {Tally} tally */
	total(tally) {
		if (!this.parent) return tally.total[0];
		return this.#sum(this.shape.inverted ? tally.own : tally.total);
	}

	/**
	 * Only for a graph that is not inverted.
	 * @param {Tally} tally
	 */
	own(tally) {
		return this.#sum(tally.own);
	}

	/** The total in each state that the event lists. */
	get parts() {
		return (this.#parts ??= this.shape.view.after.parts.map((tally) => this.total(tally)));
	}

	/** @param {Float64Array} amounts */
	#sum(amounts) {
		let sum = 0;
		for (const leaf of this.leaves) sum += amounts[leaf];
		return sum;
	}

	/** @param {Search} search */
	matches(search) {
		return this.parent !== null && search.matched[nameOf(this.label)] === 1;
	}

	/**
	 * False only if neither this frame nor any under it matches.
	 * @param {Search} search
	 */
	mayLeadTo(search) {
		const flags = this.shape.inverted && this.parent ? search.above : search.below;
		return this.nodes.some((node) => flags[node]);
	}

	/** Those with a width: by name, but the widest first at the top of an inverted graph. */
	get children() {
		if (this.#children) return this.#children;
		const children = this.#group();
		for (const child of children)
			child.width = this.shape.view.width((tally) => child.total(tally));
		const byWidth = this.shape.inverted && !this.parent;
		children.sort((a, b) => (byWidth && b.width - a.width) || compareText(a.name, b.name));
		let start = 0;
		for (const child of children) {
			child.start = start;
			start += child.width;
		}
		return (this.#children = children.filter((child) => child.width > 0));
	}

	#group() {
		const { profile, view, inverted } = this.shape;
		/** @type {Map<number, Frame>} */
		const groups = new Map();
		this.#visitNext((node, leaf) => {
			// Two builds inline differently, and must still line up.
			const label = profile.tree.label[node];
			const key = view.before && kindOf(label) !== KIND_THREAD ? ~functionOf(label) : label;
			let group = groups.get(key);
			if (!group) groups.set(key, (group = new Frame(this.shape, this, label)));
			group.nodes.push(node);
			if (inverted) group.leaves.push(leaf);
		});
		return [...groups.values()];
	}

	/** @param {(node: number, leaf: number) => void} visit */
	#visitNext(visit) {
		const { profile, view, inverted, merged } = this.shape;
		const { count, parent, end } = profile.tree;
		if (!inverted) {
			const skipThreads = merged && !this.parent;
			for (const node of this.nodes) {
				for (let child = node + 1; child < end[node];) {
					if (skipThreads && parent[child] === 0) {
						child++;
					} else {
						visit(child, child);
						child = end[child];
					}
				}
			}
		} else if (!this.parent) {
			const [after, before] = view.selections.map(({ weights }) => weights.own);
			for (let node = 1; node < count; node++) {
				const side = after[node] ? view.after : before?.[node] ? view.before : null;
				if (side) visit(side.states.answerableFor(node), node);
			}
		} else {
			this.nodes.forEach((node, index) => {
				const caller = parent[node];
				if (merged ? parent[caller] : caller) visit(caller, this.leaves[index]);
			});
		}
	}

	/** From the root down to this frame. */
	get path() {
		/** @type {Frame[]} */
		const path = [];
		for (let frame = /** @type {Frame | null} */ (this); frame; frame = frame.parent)
			path.push(frame);
		return path.reverse();
	}

	/**
	 * The frame under this root that is nearest to one of another graph.
	 * @param {Frame} other
	 */
	follow(other) {
		/** @type {Frame} */
		let frame = this;
		for (const { label, name } of other.path.slice(1)) {
			const next =
				frame.children.find((child) => child.label === label) ??
				frame.children.find((child) => child.name === name);
			if (!next) break;
			frame = next;
		}
		return frame;
	}
}

/**
 * @param {string} a
 * @param {string} b
 */
export function compareText(a, b) {
	return a < b ? -1 : Number(a > b);
}

/**
 * The match that follows a frame in preorder, or precedes it, going round at the ends.
 * @param {Frame} from
 * @param {Search} search
 * @param {boolean} backwards
 */
export function findMatch(from, search, backwards) {
	const onPath = new Set(from.path);
	/** @param {Frame} frame */
	const branches = (frame) =>
		frame.children.filter((child) => onPath.has(child) || child.mayLeadTo(search));
	/** @param {Frame} frame */
	const lastUnder = (frame) => {
		for (let last; (last = branches(frame).at(-1));) frame = last;
		return frame;
	};
	/** @param {Frame} frame */
	const previous = (frame) => {
		if (!frame.parent) return lastUnder(frame);
		const siblings = branches(frame.parent);
		return frame === siblings[0]
			? frame.parent
			: lastUnder(siblings[siblings.indexOf(frame) - 1]);
	};
	/** @param {Frame} frame */
	const next = (frame) => {
		let found = branches(frame).at(0);
		for (; !found && frame.parent; frame = frame.parent) {
			const siblings = branches(frame.parent);
			found = siblings.at(siblings.indexOf(frame) + 1);
		}
		return found ?? frame;
	};

	let frame = from;
	do {
		frame = backwards ? previous(frame) : next(frame);
		if (frame.matches(search)) return frame;
	} while (frame !== from);
	return null;
}
