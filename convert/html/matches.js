// matches: lists the frames that match a search, the heaviest first.

/** @typedef {import("./frames.js").Frame} Frame */

/** A binary heap with the widest frame on top. */
class FrameHeap {
	/** @type {Frame[]} */
	#frames = [];

	/** @param {Frame} frame */
	push(frame) {
		const frames = this.#frames;
		let at = frames.length;
		for (; at && frames[(at - 1) >> 1].width < frame.width; at = (at - 1) >> 1)
			frames[at] = frames[(at - 1) >> 1];
		frames[at] = frame;
	}

	pop() {
		const frames = this.#frames;
		const [top, last] = [frames.at(0), frames.pop()];
		if (!last || !frames.length) return top;
		let at = 0;
		for (let child = 1; child < frames.length; at = child, child = 2 * at + 1) {
			if (child + 1 < frames.length && frames[child + 1].width > frames[child].width) child++;
			if (frames[child].width <= last.width) break;
			frames[at] = frames[child];
		}
		frames[at] = last;
		return top;
	}
}

/**
 * No frame is wider than its parent, so only those as wide as the last match are looked at.
 * @param {Frame} root
 * @param {import("./search.js").Search} search
 * @param {number} most
 */
export function heaviestMatches(root, search, most) {
	/** @type {Frame[]} */
	const matches = [];
	const waiting = new FrameHeap();
	waiting.push(root);
	for (let frame; matches.length < most && (frame = waiting.pop());) {
		if (frame.matches(search)) matches.push(frame);
		for (const child of frame.children) if (child.mayLeadTo(search)) waiting.push(child);
	}
	return matches;
}
