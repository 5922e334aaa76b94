// range: the selected run of a recording's time slices, and how a pointer and keys set it.

import { formatPoint } from "./axis.js";
import { clamp } from "./dom.js";

/** In pixels. A pointer that moves no further has clicked. */
const CLICK_SLACK = 3;

/**
 * When a run of slices starts and ends, in nanoseconds since the first sample.
 * @param {import("./profile.js").Recording} recording
 * @param {import("./selection.js").SliceRange | null} range
 */
export function timesOf({ sliceNs, originNs, fromNs, toNs }, range) {
	if (!range) return [fromNs, toNs];
	const [start, end] = [range.first, range.last + 1].map((slice) => originNs + slice * sliceNs);
	return [Math.max(start, fromNs), Math.min(end, Math.max(toNs, end - sliceNs))];
}

/** Sends "drag" for each change during a drag, when only the drawing follows. */
export class TimeRange extends EventTarget {
	/** @type {{anchor: number, head: number} | null} the slices at which the selection ends */
	#ends = null;
	#recording;

	/** @param {import("./profile.js").Recording} recording */
	constructor(recording) {
		super();
		this.#recording = recording;
	}

	/** @returns {import("./selection.js").SliceRange | null} null for the whole recording */
	get slices() {
		if (!this.#ends) return null;
		const { anchor, head } = this.#ends;
		return { first: Math.min(anchor, head), last: Math.max(anchor, head) };
	}

	clear() {
		this.#ends = null;
	}

	/** Gives "" for the whole recording. */
	describe() {
		if (!this.slices) return "";
		return timesOf(this.#recording, this.slices)
			.map((ns) => formatPoint(this.#recording, ns))
			.join(" to ");
	}

	/**
	 * In seconds, and not in slices, which depend on the recording's length.
	 * @param {string} key
	 * @returns {import("./address.js").Setting}
	 */
	setting(key) {
		const { sliceNs, originNs, sliceCount } = this.#recording;
		return {
			key,
			get: () => {
				if (!this.slices) return "";
				const edges = [this.slices.first, this.slices.last + 1];
				return edges.map((slice) => (originNs + slice * sliceNs) / 1e9).join(",");
			},
			set: (text) => {
				const [from, to] = (/^([\d.]+),([\d.]+)$/.exec(text) ?? [])
					.slice(1)
					.map((seconds) => (Math.round(Number(seconds) * 1e9) - originNs) / sliceNs);
				const anchor = Math.max(0, Math.floor(from));
				const head = Math.min(sliceCount, Math.ceil(to)) - 1;
				this.#ends = from < to && anchor <= head ? { anchor, head } : null;
				return this.#ends !== null || !text;
			},
		};
	}

	/**
	 * Follows a pointer until it is released.
	 * @param {PointerEvent} press
	 * @param {HTMLElement} holder captures the pointer
	 * @param {Element} track is as wide as the recording is long
	 * @param {(dragged: boolean) => void} released
	 */
	follow(press, holder, track, released) {
		if (press.button) return;
		const { left, width } = track.getBoundingClientRect();
		const count = this.#recording.sliceCount;
		/** @param {PointerEvent} event */
		const sliceAt = ({ clientX }) =>
			clamp(Math.floor(((clientX - left) / width) * count), 0, count - 1);
		const [endsBefore, listeners] = [this.#ends, new AbortController()];
		const { signal } = listeners;
		let dragged = false;
		/** @param {PointerEvent} event */
		const move = (event) => {
			if (!(dragged ||= Math.abs(event.clientX - press.clientX) > CLICK_SLACK)) return;
			this.#ends = { anchor: sliceAt(press), head: sliceAt(event) };
			this.dispatchEvent(new Event("drag"));
		};
		const release = () => {
			listeners.abort();
			released(dragged);
		};
		// A finger that goes on to scroll has chosen nothing.
		const cancel = () => {
			listeners.abort();
			this.#ends = endsBefore;
			this.dispatchEvent(new Event("drag"));
		};
		holder.setPointerCapture(press.pointerId);
		holder.addEventListener("pointermove", move, { signal });
		holder.addEventListener("pointercancel", cancel, { signal });
		holder.addEventListener("lostpointercapture", release, { signal });
	}

	/**
	 * Actions for dispatchKey().
	 * @param {boolean} extend keeps one end where it is
	 * @param {() => void} changed
	 */
	keyActions(extend, changed) {
		const [ends, last] = [this.#ends, this.#recording.sliceCount - 1];
		/** @param {number} slice */
		const select = (slice) => {
			const head = clamp(slice, 0, last);
			this.#ends = { anchor: extend && ends ? ends.anchor : head, head };
			changed();
		};
		return {
			ArrowLeft: () => select(ends ? ends.head - 1 : last),
			ArrowRight: () => select(ends ? ends.head + 1 : 0),
			Home: () => select(0),
			End: () => select(last),
		};
	}
}
