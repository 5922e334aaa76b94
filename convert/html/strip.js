// strip: a recording's activity over time, on which a range is selected.

import { findTicks } from "./axis.js";
import { drawBars, peakOf } from "./bars.js";
import { dispatchKey, element, freshContext } from "./dom.js";

const AXIS_HEIGHT = 15;

export class ActivityStrip {
	#canvas = element("canvas", "");
	#caption = element("span", "range");
	/** @type {import("./selection.js").Selection | null} */
	#selection = null;
	#range;
	#palette;

	/**
	 * @param {string} title
	 * @param {import("./range.js").TimeRange} range
	 * @param {import("./palette.js").Palette} palette
	 * @param {() => void} changed
	 */
	constructor(title, range, palette, changed) {
		this.#range = range;
		this.#palette = palette;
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

		const selectAll = () => {
			range.clear();
			changed();
		};
		range.addEventListener("drag", () => this.#draw());
		this.element.addEventListener("pointerdown", (event) =>
			range.follow(event, this.element, this.#canvas, (dragged) =>
				dragged ? changed() : selectAll(),
			),
		);
		this.element.addEventListener("keydown", (event) =>
			dispatchKey(event, { ...range.keyActions(event.shiftKey, changed), Escape: selectAll }),
		);
	}

	/** @param {import("./selection.js").Selection} selection */
	setSelection(selection) {
		this.#selection = selection;
		this.#draw();
	}

	/** @param {import("./palette.js").Palette} palette */
	setPalette(palette) {
		this.#palette = palette;
		this.#draw();
	}

	#draw() {
		if (!this.#selection) return;
		const { activity, states, recording } = this.#selection;
		const caption = this.#range.describe() || "Drag to select a range";
		if (this.#caption.textContent !== caption) this.#caption.textContent = caption;

		const context = freshContext(this.#canvas);
		const width = this.#canvas.clientWidth;
		const height = this.#canvas.clientHeight - AXIS_HEIGHT;
		drawBars(context, this.#palette, {
			activity,
			byState: states.listed.length > 0,
			peak: peakOf(activity),
			range: this.#range.slices,
			width,
			height,
			gap: 1,
		});
		this.#drawAxis(context, height, recording);
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} y
	 * @param {import("./profile.js").Recording} recording
	 */
	#drawAxis(context, y, recording) {
		const { sliceCount, sliceNs, originNs } = recording;
		const width = this.#canvas.clientWidth;
		if (!width) return;
		const pixelsPerNs = width / sliceCount / sliceNs;
		context.font = "10px system-ui, sans-serif";
		context.fillStyle = this.#palette.line;
		context.fillRect(0, y, width, 1);
		context.fillStyle = this.#palette.muted;
		const endNs = originNs + (width - 44) / pixelsPerNs;
		for (const { ns, label } of findTicks(recording, endNs, 90 / pixelsPerNs)) {
			const x = Math.round((ns - originNs) * pixelsPerNs);
			context.fillRect(x, y, 1, 4);
			context.fillText(label, x + 3, y + 12);
		}
	}
}
