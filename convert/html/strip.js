// strip: a recording's activity over time, on which a range is selected.

import { clamp, dispatchKey, element, freshContext } from "./dom.js";
import { formatDuration } from "./format.js";

const AXIS_HEIGHT = 15;

export class ActivityStrip {
	#canvas = element("canvas", "");
	#caption = element("span", "range");
	/** @type {{anchor: number, head: number} | null} the slices at which the selection ends */
	#ends = null;
	/** @type {{x: number, slice: number, moved: boolean} | null} */
	#drag = null;
	/** @type {Float64Array} */
	#activity = new Float64Array();
	#recording;
	#palette;

	/**
	 * @param {string} title
	 * @param {import("./profile.js").Recording} recording
	 * @param {import("./palette.js").Palette} palette
	 * @param {() => void} changed
	 */
	constructor(title, recording, palette, changed) {
		this.#recording = recording;
		this.#palette = palette;
		this.changed = changed;
		const caption = element("div", "caption", element("span", "", title), this.#caption);
		this.element = element("div", "strip", caption, this.#canvas);
		this.element.tabIndex = 0;
		this.element.setAttribute("role", "application");
		this.element.setAttribute(
			"aria-label",
			`${title}. Arrow keys select a time, with Shift a range.`,
		);
		this.#caption.setAttribute("role", "status");
		new ResizeObserver(() => this.#draw()).observe(this.#canvas);
		this.#listenToPointer();
		this.#listenToKeys();
	}

	/** @returns {import("./selection.js").SliceRange | null} */
	get range() {
		if (!this.#ends) return null;
		const { anchor, head } = this.#ends;
		return { first: Math.min(anchor, head), last: Math.max(anchor, head) };
	}

	/** @param {Float64Array} activity */
	setActivity(activity) {
		this.#activity = activity;
		this.#draw();
	}

	/** @param {import("./palette.js").Palette} palette */
	setPalette(palette) {
		this.#palette = palette;
		this.#draw();
	}

	#listenToPointer() {
		/** @param {PointerEvent} event */
		const sliceAt = ({ clientX }) => {
			const { left, width } = this.#canvas.getBoundingClientRect();
			const count = this.#recording.sliceCount;
			return clamp(Math.floor(((clientX - left) / width) * count), 0, count - 1);
		};
		this.element.addEventListener("pointerdown", (event) => {
			if (event.button) return;
			this.element.setPointerCapture(event.pointerId);
			this.#drag = { x: event.clientX, slice: sliceAt(event), moved: false };
		});
		this.element.addEventListener("pointermove", (event) => {
			const drag = this.#drag;
			if (!drag || !(drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) return;
			this.#ends = { anchor: drag.slice, head: sliceAt(event) };
			this.#draw();
		});
		this.element.addEventListener("lostpointercapture", () => {
			if (!this.#drag?.moved) this.#ends = null;
			this.#drag = null;
			this.changed();
		});
	}

	#listenToKeys() {
		const last = this.#recording.sliceCount - 1;
		this.element.addEventListener("keydown", (event) => {
			const ends = this.#ends;
			/** @param {number | null} slice */
			const select = (slice) => {
				const head = clamp(slice ?? 0, 0, last);
				const anchor = event.shiftKey && ends ? ends.anchor : head;
				this.#ends = slice === null ? null : { anchor, head };
				this.changed();
			};
			dispatchKey(event, {
				ArrowLeft: () => select(ends ? ends.head - 1 : last),
				ArrowRight: () => select(ends ? ends.head + 1 : 0),
				Home: () => select(0),
				End: () => select(last),
				Escape: () => select(null),
			});
		});
	}

	#draw() {
		const { sliceCount, sliceNs, durationNs } = this.#recording;
		const { first, last } = this.range ?? { first: 0, last: sliceCount - 1 };
		const end = Math.min((last + 1) * sliceNs, Math.max(durationNs, last * sliceNs));
		const caption = this.range
			? `${formatDuration(first * sliceNs)} to ${formatDuration(end)}`
			: "Drag to select a range";
		if (this.#caption.textContent !== caption) this.#caption.textContent = caption;

		const context = freshContext(this.#canvas);
		const height = this.#canvas.clientHeight - AXIS_HEIGHT;
		const step = this.#canvas.clientWidth / sliceCount;
		const most = Math.max(1, ...this.#activity);
		context.fillStyle = this.#palette.accent;
		context.globalAlpha = this.range ? 0.14 : 0;
		context.fillRect(first * step, 0, (last + 1 - first) * step, height);
		this.#activity.forEach((weight, slice) => {
			const bar = weight && Math.max(1, (weight / most) * (height - 2));
			const [left, right] = [slice, slice + 1].map((edge) => Math.round(edge * step));
			context.globalAlpha = slice < first || slice > last ? 0.18 : this.range ? 0.85 : 0.55;
			context.fillRect(left, height - bar, Math.max(1, right - left - 1), bar);
		});
		context.globalAlpha = 1;
		this.#drawAxis(context, height, step / sliceNs);
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} y
	 * @param {number} pixelsPerNs
	 */
	#drawAxis(context, y, pixelsPerNs) {
		const width = this.#canvas.clientWidth;
		if (!width) return;
		const least = Math.max(1, 90 / pixelsPerNs);
		const power = 10 ** Math.floor(Math.log10(least));
		const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
		context.font = "10px system-ui, sans-serif";
		context.fillStyle = this.#palette.line;
		context.fillRect(0, y, width, 1);
		context.fillStyle = this.#palette.muted;
		for (let ns = 0; ns * pixelsPerNs < width - 44; ns += gap) {
			const x = Math.round(ns * pixelsPerNs);
			context.fillRect(x, y, 1, 4);
			context.fillText(formatDuration(ns), x + 3, y + 12);
		}
	}
}
