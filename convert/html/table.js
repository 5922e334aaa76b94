// table: the hottest functions or modules, or in a comparison those that changed most.

import { makeColumns } from "./columns.js";
import { byId, dispatchKey, element } from "./dom.js";
import { formatCounted } from "./format.js";
import { compareText } from "./frames.js";
import { fitNames } from "./names.js";
import { byFunction, byModule, rank } from "./ranking.js";

/**
 * @typedef {import("./columns.js").Column} Column
 * @typedef {import("./columns.js").Entry} Entry
 * @typedef {import("./selection.js").View} View
 * @typedef {import("./search.js").Search} Search
 */

const PAGE_SIZE = 100;
/** A picked row further down is not worth making all of the rows before it. */
const MOST_ROWS_TO_REACH = 1000;

/**
 * @param {View} view
 * @param {boolean} ofModules
 */
function listEntries(view, ofModules) {
	const { profile } = view.after;
	const grouping = ofModules ? byModule(profile) : byFunction(profile);
	const ranks = view.selections.map(({ weights, states }) =>
		rank(profile, grouping, weights, states),
	);
	const [after, before] = [ranks[0], ranks.at(1)];
	const parts = (before ? [] : view.after.parts).map((part) =>
		rank(profile, grouping, part, view.after.states),
	);
	/** @type {Entry[]} */
	const entries = [];
	after.total.forEach((total, id) => {
		const baseTotal = before?.total[id] ?? 0;
		if (!total && !baseTotal) return;
		entries.push({
			id,
			kind: (total || !before ? after : before).kind[id],
			name: (ofModules ? profile.modules : profile.names)[id],
			after: { own: after.own[id], total },
			before: { own: view.scale(before?.own[id] ?? 0), total: view.scale(baseTotal) },
			parts: parts.map((part) => ({ own: part.own[id], total: part.total[id] })),
			badge: !total ? "gone" : before && !baseTotal ? "new" : "",
		});
	});
	return entries;
}

export class FunctionTable {
	#panel = byId("table-panel", HTMLElement);
	#table = byId("functions", HTMLTableElement);
	#body = this.#table.tBodies[0];
	#more = byId("more", HTMLButtonElement);
	/** @type {View | null} */
	#view = null;
	#ofModules = false;
	/** @type {Entry[]} */
	#entries = [];
	/** @type {Set<number> | null} the ids that the search leaves */
	#kept = null;
	/** @type {Entry[]} */
	#listed = [];
	/** @type {Column[]} */
	#columns = [];
	/** The title of a column, or "" for the first. */
	#sortedBy = "";
	/** The name of a row. */
	#marked = "";
	#sorted;

	/**
	 * @param {(name: string) => void} pick
	 * @param {() => void} sorted
	 */
	constructor(pick, sorted) {
		this.#sorted = sorted;
		this.#more.addEventListener("click", () => this.#focusRow(this.#body.rows.length));
		new ResizeObserver(() => fitNames(this.#body)).observe(this.#panel);

		/** @param {Event} event */
		const rowOf = ({ target }) =>
			(target instanceof Element ? target.closest("tr")?.sectionRowIndex : 0) ?? 0;
		/** @param {Event} event */
		const pickRow = (event) => {
			this.#focusRow(rowOf(event));
			pick(this.#listed[rowOf(event)].name);
		};
		this.#body.addEventListener("click", pickRow);
		this.#body.addEventListener("keydown", (event) =>
			dispatchKey(event, {
				ArrowUp: () => this.#focusRow(rowOf(event) - 1),
				ArrowDown: () => this.#focusRow(rowOf(event) + 1),
				Home: () => this.#focusRow(0),
				Enter: () => pickRow(event),
			}),
		);
	}

	/** @returns {import("./address.js").Setting} */
	get sortSetting() {
		return {
			key: "sort",
			get: () => this.#sortedBy,
			set: (text) => {
				const known = this.#columns.some(({ title }) => title === text);
				if (text !== this.#sortedBy) {
					this.#sortBy(known ? text : "");
					this.#revealMarked();
				}
				return known || !text;
			},
		};
	}

	/**
	 * The rows stay as they are, unless what they show has changed.
	 * @param {View} view
	 * @param {boolean} ofModules
	 * @param {Search | null} search
	 * @param {string} picked
	 */
	show(view, ofModules, search, picked) {
		const kept = search?.narrow(ofModules) ?? null;
		const keepsSame = String(kept && [...kept]) === String(this.#kept && [...this.#kept]);
		this.#kept = kept;
		this.#marked = (ofModules ? search?.module : search?.exactName) ?? picked;
		if (view !== this.#view || ofModules !== this.#ofModules) {
			[this.#view, this.#ofModules] = [view, ofModules];
			this.#entries = listEntries(view, ofModules);
			this.#columns = makeColumns(view, ofModules);
			const headings = this.#columns.map((column) => this.#makeHeading(column));
			this.#table.createTHead().replaceChildren(element("tr", "", ...headings));
			this.#sortBy(this.#sortedBy);
		} else if (!keepsSame) {
			this.#list();
		}
		this.#mark();
		this.#revealMarked();
	}

	focus() {
		this.#focusRow(
			Math.max(
				0,
				[...this.#body.rows].findIndex((row) => row.matches(".marked")),
			),
		);
	}

	/** @param {Column} column */
	#makeHeading(column) {
		const button = element("button", "", column.title);
		button.addEventListener("click", () => {
			this.#sortBy(column.title);
			this.#sorted();
		});
		const heading = element("th", column.style, button);
		heading.title = column.meaning ?? "";
		heading.scope = "col";
		return heading;
	}

	/** @param {string} title */
	#sortBy(title) {
		const column = Math.max(
			0,
			this.#columns.findIndex((each) => each.title === title),
		);
		const { measure } = this.#columns[column];
		this.#sortedBy = column ? title : "";
		this.#entries.sort(
			(a, b) =>
				(measure && (measure(b) - measure(a) || b.after.total - a.after.total)) ||
				compareText(a.name, b.name),
		);
		this.#table.querySelectorAll("th").forEach((heading, index) => {
			if (index !== column) heading.removeAttribute("aria-sort");
			else heading.setAttribute("aria-sort", measure ? "descending" : "ascending");
		});
		this.#list();
	}

	/** Starts at the top. The focus stays in the table, and on its row if that is near the top. */
	#list() {
		const focused =
			this.#listed[[...this.#body.rows].findIndex((row) => row === document.activeElement)];
		this.#listed = this.#entries.filter(({ id }) => this.#kept?.has(id) ?? true);
		this.#body.replaceChildren();
		this.#addRows(PAGE_SIZE);
		this.#panel.scrollTop = 0;
		if (this.#listed.length) this.#body.rows[0].tabIndex = 0;
		if (focused) this.#focusRow(Math.max(0, this.#findRow(focused.name)));
	}

	/** @param {number} count how many there are to be */
	#addRows(count) {
		for (const entry of this.#listed.slice(this.#body.rows.length, count)) {
			const cells = this.#columns.map(({ cell }) => element("td", "", ...cell(entry)));
			const row = element("tr", "", ...cells);
			row.tabIndex = -1;
			this.#body.append(row);
		}
		const left = this.#listed.length - this.#body.rows.length;
		this.#more.hidden = !left;
		this.#more.textContent = `Show more (${formatCounted(left, this.#ofModules ? "module" : "function")} left)`;
		this.#mark();
		fitNames(this.#body);
	}

	#mark() {
		[...this.#body.rows].forEach((row, index) =>
			row.classList.toggle("marked", this.#listed[index].name === this.#marked),
		);
	}

	/**
	 * Makes the row if need be. Gives -1 if there is none, or it is too far down.
	 * @param {string} name
	 */
	#findRow(name) {
		const index = this.#listed.findIndex((entry) => entry.name === name);
		if (index < this.#body.rows.length) return index;
		if (index >= MOST_ROWS_TO_REACH) return -1;
		this.#addRows(index + PAGE_SIZE);
		return index;
	}

	/** Scrolls only the table, where scrollIntoView() would move the page too. */
	#revealMarked() {
		const row = this.#body.rows[this.#findRow(this.#marked)];
		if (!row) return;
		const { scrollTop, clientHeight } = this.#panel;
		const top = row.offsetTop - (this.#table.tHead?.offsetHeight ?? 0);
		if (top < scrollTop || row.offsetTop + row.offsetHeight > scrollTop + clientHeight + 1)
			this.#panel.scrollTop = top;
	}

	/** @param {number} index */
	#focusRow(index) {
		if (index >= this.#body.rows.length) this.#addRows(index + PAGE_SIZE);
		const target = this.#body.rows[index];
		if (!target) return;
		for (const row of this.#body.rows) row.tabIndex = row === target ? 0 : -1;
		target.focus();
	}
}
