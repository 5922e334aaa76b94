// lanes: shows when each thread ran and waited, and chooses one. Only lanes in sight are elements.

import { drawBars, peakOf } from "./bars.js";
import { byId, clamp, dispatchKey, element, freshContext, swatch } from "./dom.js";
import { formatCount, formatCounted, formatShare, formatTime } from "./format.js";
import { choosesThread, encodeThreadChoice } from "./selection.js";
import { LaneList } from "./threads.js";
import { RUNNING, STATES } from "./waits.js";

/**
 * @typedef {import("./palette.js").Palette} Palette
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").ThreadChoice} ThreadChoice
 * @typedef {import("./threads.js").Lane} Lane
 */

/** As in page.css. */
const LANE_HEIGHT = 20;

/**
 * Whether a choice has some of each thread of a lane.
 * @param {ThreadChoice} choice
 * @param {Lane} lane
 */
function choosesLane(choice, { threads }) {
	return (
		Object.keys(choice).length > 0 &&
		threads.every(({ names }) => [...names.keys()].some((each) => choosesThread(choice, each)))
	);
}

/**
 * The weight in each of STATES.
 * @param {import("./selection.js").Activity} activity
 * @param {import("./selection.js").SliceRange | null} range
 */
function sumRange(activity, range) {
	return activity.map((weights) =>
		(range ? weights.subarray(range.first, range.last + 1) : weights).reduce((a, b) => a + b),
	);
}

export class ThreadLanes {
	#scroller = byId("lanes", HTMLElement);
	#foldButton = byId("fold-lanes", HTMLButtonElement);
	/** @type {{selection: Selection, list: LaneList} | null} */
	#shown = null;
	/** @type {LaneList | null} */
	#list = null;
	/** @type {Lane[]} those that are not folded away */
	#lanes = [];
	/** @type {Set<Lane>} */
	#unfolded = new Set();
	/** The index of the lane that the keyboard is on. */
	#cursor = 0;
	#range;
	#palette;
	#choose;

	/**
	 * @param {import("./range.js").TimeRange} range
	 * @param {Palette} palette
	 * @param {(threads: ThreadChoice) => void} choose
	 */
	constructor(range, palette, choose) {
		this.#range = range;
		this.#palette = palette;
		this.#choose = choose;
		new ResizeObserver(() => this.#draw()).observe(this.#scroller);
		range.addEventListener("drag", () => this.#draw());
		this.#scroller.addEventListener("scroll", () => this.#draw());
		this.#scroller.addEventListener("pointerdown", (event) => this.#press(event));
		this.#scroller.addEventListener("keydown", (event) => this.#handleKey(event));
		this.#foldButton.addEventListener("click", () =>
			this.#setOpen(Boolean(this.#scroller.hidden)),
		);
		byId("show-all", HTMLElement).addEventListener("click", () => {
			this.#showAll();
			(this.#scroller.hidden ? this.#foldButton : this.#scroller).focus();
		});
	}

	/**
	 * @param {Selection} selection
	 * @param {string} chosenName of its threads, or "" for all
	 */
	setSelection(selection, chosenName) {
		const before = this.#shown;
		const list = this.#listFor(selection);
		this.#shown = { selection, list };
		if (list !== before?.list) this.#showList(list, selection);

		const chosen = [chosenName, this.#range.describe()].filter(Boolean).join(", ");
		const caption = byId("lanes-choice", HTMLElement);
		caption.textContent = chosen ? `Only ${chosen}` : "Click a lane, or drag across it";
		caption.title = caption.textContent;
		byId("show-all", HTMLElement).hidden = !chosen;
		const [now, earlier] = [selection, before?.selection].map((each) =>
			JSON.stringify([each?.event, each?.choice.threads]),
		);
		if (now !== earlier || list !== before?.list) this.#reveal(list, selection.choice.threads);
		this.#draw();
	}

	/**
	 * That of the lane that a selection has chosen, if it has.
	 * @param {Selection} selection
	 */
	titleOf(selection) {
		const chosen = encodeThreadChoice(selection.choice.threads);
		return this.#listFor(selection).lanes.find(
			({ choice }) => encodeThreadChoice(choice) === chosen,
		)?.title;
	}

	/** @param {Selection} selection */
	#listFor(selection) {
		return (this.#list = this.#list?.isFor(selection) ? this.#list : new LaneList(selection));
	}

	/** @param {Palette} palette */
	setPalette(palette) {
		this.#palette = palette;
		this.#draw();
	}

	focus() {
		this.#setOpen(true);
		this.#scroller.focus();
	}

	/** @param {boolean} open */
	#setOpen(open) {
		this.#scroller.hidden = byId("lanes-columns", HTMLElement).hidden = !open;
		this.#foldButton.setAttribute("aria-expanded", String(open));
	}

	/**
	 * @param {LaneList} list
	 * @param {Selection} selection
	 */
	#showList({ threadCount, processCount }, { states, recording, isTime }) {
		const wanted = threadCount > 1 && recording.sliceCount > 1;
		const { classList } = byId("timeline", HTMLElement);
		classList.toggle("has-lanes", wanted);
		classList.toggle("has-states", states.listed.length > 1);
		byId("lanes-panel", HTMLElement).hidden = !wanted;
		const processes = processCount > 1 ? `, ${formatCount(processCount)} processes` : "";
		this.#foldButton.textContent = formatCounted(threadCount, "thread") + processes;

		const headings = states.listed.map((state) => {
			const { colour, name, meaning } = STATES[state];
			const heading = element("span", "", swatch(colour), name);
			heading.title = `${meaning}. As a share of the lane's own time`;
			return heading;
		});
		const plain = [...(isTime ? ["Time"] : []), "Share"].map((text) =>
			element("span", "", text),
		);
		byId("lanes-columns", HTMLElement).replaceChildren(
			...(headings.length > 1 ? headings : plain),
		);
		this.#cursor = 0;
		this.#unfolded.clear();
		this.#layOut();
	}

	#layOut() {
		const all = this.#shown?.list.lanes ?? [];
		this.#lanes = all.filter(({ foldsInto }) => !foldsInto || this.#unfolded.has(foldsInto));
		this.#scroller.style.setProperty("--extent", `${this.#lanes.length * LANE_HEIGHT}px`);
	}

	/**
	 * Brings into sight what the Thread menu chose.
	 * @param {LaneList} list
	 * @param {ThreadChoice} choice
	 */
	#reveal(list, choice) {
		/** @param {Lane | undefined} lane */
		const isChosen = (lane) => lane && lane.kind !== "rest" && choosesLane(choice, lane);
		const chosen = isChosen(this.#lanes[this.#cursor]) ? null : list.lanes.find(isChosen);
		if (!chosen) return;
		if (chosen.foldsInto) this.#unfolded.add(chosen.foldsInto);
		this.#layOut();
		this.#moveTo(this.#lanes.indexOf(chosen));
	}

	/** @param {PointerEvent} event */
	#press(event) {
		const row = event.target instanceof Element ? event.target.closest(".lane") : null;
		const track = row?.querySelector("canvas");
		if (!row || !track || event.button) return;
		this.#cursor = Number(row.getAttribute("aria-posinset")) - 1;
		this.#range.follow(event, this.#scroller, track, (dragged) =>
			dragged ? this.#chooseCursor() : this.#activate(),
		);
	}

	/** @param {KeyboardEvent} event */
	#handleKey(event) {
		const page = Math.max(1, Math.floor(this.#scroller.clientHeight / LANE_HEIGHT));
		const timeKeys = this.#range.keyActions(event.shiftKey, () => this.#chooseCursor());
		dispatchKey(event, {
			...timeKeys,
			ArrowUp: () => this.#moveTo(this.#cursor - 1),
			ArrowDown: () => this.#moveTo(this.#cursor + 1),
			PageUp: () => this.#moveTo(this.#cursor - page),
			PageDown: () => this.#moveTo(this.#cursor + page),
			Home: event.shiftKey ? timeKeys.Home : () => this.#moveTo(0),
			End: event.shiftKey ? timeKeys.End : () => this.#moveTo(Infinity),
			Enter: () => this.#activate(),
			" ": () => this.#activate(),
			Escape: () => this.#showAll(),
		});
	}

	#activate() {
		const lane = this.#lanes[this.#cursor];
		if (lane.kind !== "rest") return this.#chooseCursor();
		if (!this.#unfolded.delete(lane)) this.#unfolded.add(lane);
		this.#layOut();
		this.#draw();
	}

	/** The folded threads can't be chosen apart from their process. */
	#chooseCursor() {
		const lane = this.#lanes[this.#cursor];
		if (lane.kind === "rest")
			this.#moveTo(this.#lanes.findIndex((each) => each.choice.pid === lane.choice.pid));
		this.#choose(this.#lanes[this.#cursor].choice);
	}

	#showAll() {
		this.#range.clear();
		this.#choose({});
	}

	/** @param {number} index */
	#moveTo(index) {
		this.#cursor = clamp(index, 0, this.#lanes.length - 1);
		const { scrollTop, clientHeight } = this.#scroller;
		const top = this.#cursor * LANE_HEIGHT;
		this.#scroller.scrollTop = clamp(scrollTop, top + LANE_HEIGHT - clientHeight, top);
		this.#draw();
	}

	#draw() {
		if (!this.#shown) return;
		const { selection, list } = this.#shown;
		const { scrollTop, clientHeight } = this.#scroller;
		const first = Math.max(0, Math.floor(scrollTop / LANE_HEIGHT));
		const inSight = this.#lanes.slice(
			first,
			Math.ceil((scrollTop + clientHeight) / LANE_HEIGHT),
		);
		const rows = inSight.map((lane, index) =>
			this.#makeRow(lane, first + index, selection, list),
		);
		const extent = byId("lanes-extent", HTMLElement);
		extent.replaceChildren(...rows);
		this.#scroller.setAttribute("aria-activedescendant", `lane-${this.#cursor}`);
		extent.querySelectorAll("canvas").forEach((canvas, index) => {
			const activity = list.activityOf(inSight[index]);
			drawBars(freshContext(canvas), this.#palette, {
				activity,
				byState: selection.states.listed.length > 0,
				peak:
					inSight[index].kind === "thread"
						? list.peak
						: Math.max(list.peak, peakOf(activity)),
				range: this.#range.slices,
				width: canvas.clientWidth,
				height: canvas.clientHeight,
				gap: 0,
			});
		});
	}

	/**
	 * @param {Lane} lane
	 * @param {number} index
	 * @param {Selection} selection
	 * @param {LaneList} list
	 */
	#makeRow(lane, index, selection, list) {
		const who = element(
			"span",
			"who",
			element("span", "comm", lane.name),
			element("span", "muted", lane.id),
		);
		who.title = lane.title;
		const shares = element("span", "shares", ...this.#makeShares(lane, selection, list));
		const row = element("div", `lane ${lane.kind}`, who, element("canvas", ""), shares);
		row.classList.toggle("nested", lane.nested);
		row.classList.toggle("open", this.#unfolded.has(lane));
		row.classList.toggle("cursor", index === this.#cursor);
		row.id = `lane-${index}`;
		row.style.top = `${index * LANE_HEIGHT}px`;
		row.setAttribute("role", "option");
		row.setAttribute("aria-posinset", String(index + 1));
		row.setAttribute("aria-setsize", String(this.#lanes.length));
		row.setAttribute("aria-selected", String(choosesLane(selection.choice.threads, lane)));
		return row;
	}

	/**
	 * Within the range: how a lane's time divides, or else its part of the whole.
	 * @param {Lane} lane
	 * @param {Selection} selection
	 * @param {LaneList} list
	 */
	#makeShares(lane, { states, isTime }, list) {
		const weights = sumRange(list.activityOf(lane), this.#range.slices);
		const own = weights.reduce((a, b) => a + b);
		if (states.listed.length > 1)
			return states.listed.map((state) => {
				const share = own ? formatShare(weights[state], own) : "–";
				const cell = element("span", weights[state] ? "" : "muted", share);
				cell.title = `${STATES[state].name} ${formatTime(weights[state])} of ${formatTime(own)}`;
				return cell;
			});
		const whole = sumRange(list.totals, this.#range.slices)[states.listed[0] ?? RUNNING];
		return [...(isTime ? [formatTime(own)] : []), formatShare(own, whole)].map((text) =>
			element("span", own ? "" : "muted", text),
		);
	}
}
