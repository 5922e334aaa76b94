// flame: lays frames out on the canvas, draws the rows in sight, and zooms.

import { hideTooltip, showStatus, showTooltip } from "./details.js";
import { byId, clamp, dispatchKey, freshContext } from "./dom.js";
import { chooseForm } from "./names.js";

/**
 * @typedef {import("./frames.js").Frame} Frame
 * @typedef {import("./search.js").Search} Search
 * @typedef {import("./palette.js").Palette} Palette
 * @typedef {{frame: Frame, x: number, width: number}} Box
 */

const ROW_HEIGHT = 18;
/** In pixels. A narrower frame is only hinted at, and its children are not looked at. */
const NARROWEST = 1;
/** In pixels. The graph zooms in to reveal a narrower frame. */
const NARROWEST_TO_REVEAL = 24;

export class FlameGraph {
	#scroller = byId("graph", HTMLElement);
	#canvas = byId("flame", HTMLCanvasElement);
	#resetButton = byId("reset-zoom", HTMLButtonElement);
	#inspectButton = byId("inspect", HTMLButtonElement);
	/** @type {Box[][]} by depth, from left to right */
	#rows = [];
	/** @type {Search | null} */
	#search = null;
	/** @type {Frame | null} */
	#hovered = null;
	/** @type {Frame[]} from the root to the frame that fills the width; none before setRoot() */
	#zoomPath = [];
	/** @type {Frame | null} */
	#pointedAt = null;
	#palette;

	/**
	 * @param {Palette} palette
	 * @param {import("./inspector.js").FunctionActions} actions
	 * @param {() => void} zoomed by the user
	 */
	constructor(palette, actions, zoomed) {
		/** @param {Frame} frame */
		const zoom = (frame) => {
			this.#zoom(frame);
			zoomed();
		};
		/** @param {(name: string) => void} action */
		const onCursor = (action) => () => this.cursor.parent && action(this.cursor.name);
		this.#palette = palette;
		new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
		for (const type of ["scroll", "focus", "blur"])
			this.#scroller.addEventListener(type, () => this.#hover(null, true));
		this.#canvas.addEventListener("mousemove", (event) => this.#hover(event, false));
		this.#canvas.addEventListener("mouseleave", () => this.#hover(null, false));
		this.#canvas.addEventListener("click", (event) => {
			const frame = this.#frameAt(event);
			if (frame) zoom(frame);
		});
		this.#resetButton.addEventListener("click", () => {
			zoom(this.root);
			this.focus();
		});
		this.#inspectButton.addEventListener("click", onCursor(actions.toggle));
		this.#scroller.addEventListener("keydown", (event) =>
			dispatchKey(event, {
				ArrowUp: () => this.#moveTo(this.cursor.parent),
				ArrowDown: () => this.#moveTo(this.#frameBelow()),
				ArrowLeft: () => this.#moveTo(this.#frameBeside(-1)),
				ArrowRight: () => this.#moveTo(this.#frameBeside(1)),
				Enter: () => zoom(this.cursor),
				Backspace: () => zoom(this.#zoomed.parent ?? this.#zoomed),
				Escape: () => zoom(this.root),
				f: onCursor(actions.toggle),
				o: onCursor(actions.focus),
				h: onCursor(actions.hide),
			}),
		);
	}

	get root() {
		return this.#zoomPath[0];
	}

	get #zoomed() {
		return this.#zoomPath[this.#zoomPath.length - 1];
	}

	/** The frame that the keyboard is on. */
	get cursor() {
		return this.#pointedAt ?? this.#zoomed;
	}

	/** @returns {import("./address.js").Setting} */
	get zoomSetting() {
		return {
			key: "zoom",
			get: () =>
				this.#zoomPath
					.slice(1)
					.map(({ code }) => code)
					.join("."),
			set: (text) => {
				let frame = this.root;
				const found =
					!text ||
					text.split(".").every((code) => {
						const next = frame.children.find((child) => child.code === code);
						return next && (frame = next);
					});
				if (frame !== this.#zoomed) this.#zoom(frame);
				this.#scroller.scrollTop = (frame.depth - 2) * ROW_HEIGHT;
				this.#draw();
				return found;
			},
		};
	}

	focus() {
		this.#scroller.focus();
	}

	/**
	 * Keeps the zoom as far as the new graph has the same frames.
	 * @param {Frame} root
	 */
	setRoot(root) {
		this.#zoom(this.#zoomed ? root.follow(this.#zoomed) : root);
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

	/**
	 * Zooms as far as is needed to see a frame, and puts the cursor on it.
	 * @param {Frame} frame
	 */
	reveal(frame) {
		this.#layOut();
		if ((this.#boxOf(frame)?.width ?? 0) < NARROWEST_TO_REVEAL) {
			// As far out as leaves it wide enough to read.
			const roomy = frame.path.find(({ width }) => width <= frame.width * 12);
			this.#zoom(roomy ?? frame);
		}
		this.pointAt(frame);
	}

	/**
	 * Scrolls a frame that is out of sight to the middle, and puts the cursor on it.
	 * @param {Frame} frame
	 */
	pointAt(frame) {
		const { scrollTop, clientHeight } = this.#scroller;
		const top = frame.depth * ROW_HEIGHT;
		if (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight)
			this.#scroller.scrollTop = top - clientHeight / 2;
		this.#moveTo(frame);
	}

	/** @param {Frame} frame */
	#zoom(frame) {
		this.#zoomPath = frame.path;
		this.#pointedAt = frame;
		this.#resetButton.disabled = !frame.parent;
		this.#hovered = null;
		hideTooltip();
		this.#layOut();
		this.#moveTo(frame);
	}

	/** @param {Frame | null | undefined} frame */
	#moveTo(frame) {
		if (!frame) return;
		this.#pointedAt = frame;
		this.#inspectButton.disabled = !frame.parent;
		const { scrollTop, clientHeight } = this.#scroller;
		const top = frame.depth * ROW_HEIGHT;
		const least = top + 3 * ROW_HEIGHT - clientHeight;
		this.#scroller.scrollTop = clamp(scrollTop, least, top - ROW_HEIGHT);
		showStatus(frame);
		this.#draw();
	}

	#frameBelow() {
		const below = this.#zoomPath.at(this.cursor.depth + 1);
		if (below) return below;
		const { children } = this.cursor;
		return children.reduce((a, b) => (b.width > a.width ? b : a), children[0]);
	}

	/** @param {number} step */
	#frameBeside(step) {
		const row = this.#rows[this.cursor.depth] ?? [];
		const index = row.findIndex((box) => box.frame === this.cursor);
		if (index >= 0) return row[index + step]?.frame;
		const siblings = this.cursor.parent?.children ?? [];
		return siblings[siblings.indexOf(this.cursor) + step];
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
		this.#rows = this.#zoomPath.map((frame) => [{ frame, x: 0, width: full }]);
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
		if (this.cursor !== this.#zoomed || this.#scroller.matches(":focus-visible"))
			this.#outline(context, this.cursor, this.#palette.accent, 2);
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
		const form = chooseForm(frame.forms, room);
		const text = form.length > room ? `${form.slice(0, room - 1)}…` : form;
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
