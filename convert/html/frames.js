// frames: the boxes of the graph, as a tree that is expanded only where somebody looks.
//
// A frame stands for a set of nodes with one name. Top down, its children come from their
// children. Inverted, they come from their parents, and each node weighs as much as the leaf that
// it was reached from. There a wait starts at the code that asked for it, as in the table.

import { formsOf } from "./names.js";
import { KIND_THREAD, kindOf, nameOf } from "./profile.js";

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

	/** The name, and its shorter forms. */
	get forms() {
		return this.parent ? formsOf(this.shape.profile, nameOf(this.label)) : [this.name];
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
		const { site } = this.shape.profile.tree;
		// Only their modules can tell the nodes of one frame apart.
		const nodes = search.module ? this.nodes : [this.nodes[0]];
		return this.parent !== null && nodes.some((node) => search.matched[site[node]]);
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
		const { profile, inverted } = this.shape;
		/** @type {Map<number, Frame>} */
		const groups = new Map();
		this.#visitNext((node, leaf) => {
			// Inlined or not, a function is one frame, as it is one row of the table.
			const label = profile.tree.label[node];
			const isThread = this.parent && kindOf(label) === KIND_THREAD;
			const key = isThread ? -1 - nameOf(label) : nameOf(label);
			let group = groups.get(key);
			if (!group) groups.set(key, (group = new Frame(this.shape, this, label)));
			group.label = Math.min(group.label, label);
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
		const [from, to] = [other.shape, this.shape];
		if (from.inverted !== to.inverted) return this;
		const names = other.path.slice(1).map(({ name }) => name);
		const skips = from.profile !== to.profile;
		if (to.inverted || from.merged === to.merged) return this.#descend(names, skips);
		if (to.merged) return this.#descend(names.slice(1), skips);
		const inThreads = this.children.map((thread) => thread.#descend(names, skips));
		const [best] = inThreads.sort((a, b) => b.depth - a.depth || b.width - a.width);
		return best?.depth > 1 ? best : this;
	}

	/**
	 * @param {string[]} names
	 * @param {boolean} skips those that are missing, because shaping may have taken them out
	 */
	#descend(names, skips) {
		/** @type {Frame} */
		let frame = this;
		for (const name of names) {
			const next = frame.children.find((child) => child.name === name);
			if (!next && !skips) break;
			frame = next ?? frame;
		}
		return frame;
	}

	/** Five letters that stand for the name in an address: its FNV-1a hash. */
	get code() {
		const { name } = this;
		let hash = 0x811c9dc5;
		for (let at = 0; at < name.length; at++)
			hash = Math.imul(hash ^ name.charCodeAt(at), 0x1000193);
		return ((hash >>> 0) % 36 ** 5).toString(36).padStart(5, "0");
	}
}

/**
 * @param {string} a
 * @param {string} b
 */
export function compareText(a, b) {
	return a < b ? -1 : Number(a > b);
}
