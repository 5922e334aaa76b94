// range: the selected run of a recording's time slices, and how a pointer and keys set it.

import { clamp } from "./dom.js";
import { formatDuration } from "./format.js";

/** In pixels. A pointer that moves no further has clicked. */
const CLICK_SLACK = 3;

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
		const { sliceNs, durationNs } = this.#recording;
		const { first, last } = this.slices;
		const end = Math.min((last + 1) * sliceNs, Math.max(durationNs, last * sliceNs));
		return `${formatDuration(first * sliceNs)} to ${formatDuration(end)}`;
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
