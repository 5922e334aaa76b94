// flame: lays frames out on the canvas, draws the rows in sight, and zooms.

import { hideTooltip, showStatus, showTooltip } from "./details.js";
import { byId, clamp, dispatchKey, freshContext } from "./dom.js";
import { findMatch } from "./frames.js";
import { shortenName } from "./names.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./search.js").Search} Search
 * @typedef {import("./palette.js").Palette} Palette
 * @typedef {{frame: Frame, x: number, width: number}} Box
 */

const ROW_HEIGHT = 18;
/** In pixels. A narrower frame is only hinted at, and its children are not looked at. */
const NARROWEST = 1;

export class FlameGraph {
	#scroller = byId("graph", HTMLElement);
	#canvas = byId("flame", HTMLCanvasElement);
	#resetButton = byId("reset-zoom", HTMLButtonElement);
	/** @type {Box[][]} by depth, from left to right */
	#rows = [];
	/** @type {Search | null} */
	#search = null;
	/** @type {Frame | null} */
	#hovered = null;
	#zoomed;
	#cursor;
	#palette;

	/**
	 * @param {Frame} root
	 * @param {Palette} palette
	 * @param {(name: string) => void} find
	 */
	constructor(root, palette, find) {
		this.#zoomed = this.#cursor = root;
		this.#palette = palette;
		new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
		for (const type of ["scroll", "focus", "blur"])
			this.#scroller.addEventListener(type, () => this.#hover(null, true));
		this.#canvas.addEventListener("mousemove", (event) => this.#hover(event, false));
		this.#canvas.addEventListener("mouseleave", () => this.#hover(null, false));
		this.#canvas.addEventListener("click", (event) => {
			const frame = this.#frameAt(event);
			if (frame) this.#zoom(frame);
		});
		this.#resetButton.addEventListener("click", () => {
			this.#zoom(this.#cursor.path[0]);
			this.#scroller.focus();
		});
		this.#scroller.addEventListener("keydown", (event) =>
			dispatchKey(event, {
				ArrowUp: () => this.#moveTo(this.#cursor.parent),
				ArrowDown: () => this.#moveTo(this.#frameBelow()),
				ArrowLeft: () => this.#moveTo(this.#frameBeside(-1)),
				ArrowRight: () => this.#moveTo(this.#frameBeside(1)),
				Enter: () => this.#zoom(this.#cursor),
				Backspace: () => this.#zoom(this.#zoomed.parent ?? this.#zoomed),
				Escape: () => this.#zoom(this.#cursor.path[0]),
				f: () => this.#cursor.parent && find(this.#cursor.name),
			}),
		);
	}

	/**
	 * Keeps the zoom as far as the new graph has the same frames.
	 * @param {Frame} root
	 */
	setRoot(root) {
		const { inverted, merged } = this.#zoomed.shape;
		const alike = inverted === root.shape.inverted && merged === root.shape.merged;
		this.#zoom(alike ? root.follow(this.#zoomed) : root);
	}

	/** @param {Search | null} search */
	setSearch(search) {
		this.#search = search;
		this.#draw();
	}

	/** @param {Palette} palette */
	setPalette(palette) {
		this.#palette = palette;
		this.#draw();
	}

	/** @param {boolean} backwards */
	goToMatch(backwards) {
		const match = this.#search && findMatch(this.#cursor, this.#search, backwards);
		if (!match) return;
		const box = this.#boxOf(match);
		if (!box || box.width < 8) {
			// As far out as leaves the match wide enough to read.
			const roomy = match.path.find((frame) => frame.width <= match.width * 12);
			this.#zoom(roomy ?? match);
		}
		this.#moveTo(match);
	}

	/** @param {Frame} frame */
	#zoom(frame) {
		this.#zoomed = this.#cursor = frame;
		this.#resetButton.disabled = !frame.parent;
		this.#hovered = null;
		hideTooltip();
		this.#layOut();
		this.#moveTo(frame);
	}

	/** @param {Frame | null | undefined} frame */
	#moveTo(frame) {
		if (!frame) return;
		this.#cursor = frame;
		const { scrollTop, clientHeight } = this.#scroller;
		const top = frame.depth * ROW_HEIGHT;
		const least = top + 3 * ROW_HEIGHT - clientHeight;
		this.#scroller.scrollTop = clamp(scrollTop, least, top - ROW_HEIGHT);
		showStatus(frame);
		this.#draw();
	}

	#frameBelow() {
		const below = this.#zoomed.path.at(this.#cursor.depth + 1);
		if (below) return below;
		const { children } = this.#cursor;
		return children.reduce((a, b) => (b.width > a.width ? b : a), children[0]);
	}

	/** @param {number} step */
	#frameBeside(step) {
		const row = this.#rows[this.#cursor.depth] ?? [];
		const index = row.findIndex((box) => box.frame === this.#cursor);
		if (index >= 0) return row[index + step]?.frame;
		const siblings = this.#cursor.parent?.children ?? [];
		return siblings[siblings.indexOf(this.#cursor) + step];
	}

	/** @param {Frame} frame */
	#boxOf(frame) {
		return this.#rows[frame.depth]?.find((box) => box.frame === frame);
	}

	/** @param {MouseEvent} event */
	#frameAt({ offsetX, offsetY }) {
		const row = this.#rows[Math.floor((offsetY + this.#scroller.scrollTop) / ROW_HEIGHT)];
		return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.frame ?? null;
	}

	/**
	 * @param {MouseEvent | null} event
	 * @param {boolean} redraw
	 */
	#hover(event, redraw) {
		const frame = event && this.#frameAt(event);
		if (event && frame) showTooltip(frame, event);
		else hideTooltip();
		this.#canvas.style.cursor = frame ? "pointer" : "";
		if (frame === this.#hovered && !redraw) return;
		this.#hovered = frame;
		this.#draw();
	}

	#layOut() {
		const full = this.#scroller.clientWidth;
		const scale = full / this.#zoomed.width;
		this.#rows = this.#zoomed.path.map((frame) => [{ frame, x: 0, width: full }]);
		for (;;) {
			/** @type {Box[]} */
			const row = [];
			for (const { frame: parent, x, width } of this.#rows[this.#rows.length - 1]) {
				if (width < NARROWEST) continue;
				for (const frame of parent.children)
					row.push({ frame, x: x + frame.start * scale, width: frame.width * scale });
			}
			if (!row.length) break;
			this.#rows.push(row);
		}
		byId("graph-extent", HTMLElement).style.height = `${this.#rows.length * ROW_HEIGHT}px`;
		this.#canvas.style.height = `${this.#scroller.clientHeight}px`;
		this.#draw();
	}

	#draw() {
		const context = freshContext(this.#canvas);
		const { scrollTop, clientHeight } = this.#scroller;
		context.translate(0, -scrollTop);
		context.font = `11px ${this.#palette.font}`;
		context.textBaseline = "middle";
		const letterWidth = context.measureText("m").width;
		const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT));
		for (const row of this.#rows.slice(first, first + clientHeight / ROW_HEIGHT + 2)) {
			this.#drawSlivers(context, row);
			for (const box of row)
				if (box.width >= NARROWEST) this.#drawBox(context, box, letterWidth);
		}
		context.globalAlpha = 1;
		this.#outline(context, this.#hovered, this.#palette.text, 1);
		if (this.#cursor !== this.#zoomed || this.#scroller.matches(":focus-visible"))
			this.#outline(context, this.#cursor, this.#palette.accent, 2);
	}

	/**
	 * Frames too narrow to tell apart get one mark for each pixel, and a match among or under
	 * them shows.
	 * @param {CanvasRenderingContext2D} context
	 * @param {Box[]} row
	 */
	#drawSlivers(context, row) {
		let [drawnAt, drawnMatch] = [-1, false];
		for (const { frame, x, width } of row) {
			const pixel = Math.floor(x);
			if (width >= NARROWEST || (pixel === drawnAt && drawnMatch)) continue;
			const match = this.#search !== null && frame.mayLeadTo(this.#search);
			if (pixel === drawnAt && !match) continue;
			[drawnAt, drawnMatch] = [pixel, match];
			context.globalAlpha = match ? 1 : 0.5;
			context.fillStyle = match ? this.#palette.match : this.#palette.fill(frame);
			context.fillRect(pixel, frame.depth * ROW_HEIGHT, 1, ROW_HEIGHT - 1);
		}
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Box} box
	 * @param {number} letterWidth
	 */
	#drawBox(context, { frame, x, width }, letterWidth) {
		const y = frame.depth * ROW_HEIGHT;
		const match = this.#search !== null && frame.matches(this.#search);
		const faded = frame.depth < this.#zoomed.depth || (this.#search !== null && !match);
		const [left, right] = [x, x + width].map(
			(edge) => Math.round(edge * devicePixelRatio) / devicePixelRatio,
		);
		context.globalAlpha = faded ? 0.5 : 1;
		const painted = right - left - (width > 3 ? 1 : 0);
		/** @type {[string, number][]} */
		const bands = match ? [[this.#palette.match, 1]] : this.#palette.bands(frame);
		let start = left;
		for (const [colour, share] of bands) {
			context.fillStyle = colour;
			context.fillRect(start, y, painted * share, ROW_HEIGHT - 1);
			start += painted * share;
		}

		const room = Math.floor((width - 8) / letterWidth);
		if (room < 3) return;
		const text = shortenName(frame.name, room);
		context.globalAlpha = faded ? 0.75 : 1;
		context.fillStyle = this.#palette.text;
		context.fillText(text, left + 4, y + ROW_HEIGHT / 2, width - 6);
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Frame | null} frame
	 * @param {string} colour
	 * @param {number} thickness
	 */
	#outline(context, frame, colour, thickness) {
		const box = frame && this.#boxOf(frame);
		if (!box) return;
		context.strokeStyle = colour;
		context.lineWidth = thickness;
		context.strokeRect(
			Math.round(box.x) + thickness / 2,
			frame.depth * ROW_HEIGHT + thickness / 2,
			Math.max(1, Math.round(box.width) - 1 - thickness),
			ROW_HEIGHT - 1 - thickness,
		);
	}
}
