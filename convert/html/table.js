// table: the hottest functions, or in a comparison those that changed most.

import { makeColumns } from "./columns.js";
import { byId, dispatchKey, element } from "./dom.js";
import { formatCounted } from "./format.js";
import { compareText } from "./frames.js";
import { KIND_THREAD, kindOf, nameOf } from "./profile.js";
import { tallyFunctions } from "./selection.js";

/**
 * @typedef {import("./columns.js").Column} Column
 * @typedef {import("./columns.js").Entry} Entry
 * @typedef {import("./selection.js").View} View
 * @typedef {import("./search.js").Search} Search
 */

const PAGE_SIZE = 100;

/**
 * @param {import("./profile.js").Profile} profile
 * @param {View} view
 */
function listFunctions(profile, view) {
	const tallies = view.selections.map(({ weights, states }) =>
		tallyFunctions(profile, weights, states),
	);
	const [after, before] = [tallies[0], tallies.at(1)];
	const parts = (before ? [] : view.after.parts).map((part) =>
		tallyFunctions(profile, part, view.after.states),
	);
	/** @type {Entry[]} */
	const entries = [];
	after.total.forEach((total, id) => {
		const baseTotal = before?.total[id] ?? 0;
		if (!total && !baseTotal) return;
		const label = (total || !before ? after : before).label[id];
		// A thread is listed for the waits that none of its functions asked for.
		if (kindOf(label) === KIND_THREAD && !after.own[id] && !before?.own[id]) return;
		entries.push({
			label,
			name: profile.names[nameOf(label)],
			after: { own: after.own[id], total },
			before: { own: view.scale(before?.own[id] ?? 0), total: view.scale(baseTotal) },
			parts: parts.map((part) => ({ own: part.own[id], total: part.total[id] })),
			badge: !total ? "gone" : before && !baseTotal ? "new" : "",
		});
	});
	return entries;
}

export class FunctionTable {
	#table = byId("functions", HTMLTableElement);
	#body = this.#table.tBodies[0];
	#more = byId("more", HTMLButtonElement);
	/** @type {Entry[]} */
	#entries = [];
	/** @type {Entry[]} those that the search leaves */
	#listed = [];
	/** @type {Search | null} */
	#search = null;
	/** @type {Column[]} */
	#columns = [];
	/** The title of a column. */
	#sortedBy = "";
	#profile;

	/**
	 * @param {import("./profile.js").Profile} profile
	 * @param {(name: string) => void} find
	 */
	constructor(profile, find) {
		this.#profile = profile;
		this.#more.addEventListener("click", () => this.#focusRow(this.#body.rows.length));

		/** @param {Event} event */
		const rowOf = ({ target }) =>
			(target instanceof Element ? target.closest("tr")?.sectionRowIndex : 0) ?? 0;
		this.#body.addEventListener("click", (event) => find(this.#listed[rowOf(event)].name));
		this.#body.addEventListener("keydown", (event) =>
			dispatchKey(event, {
				ArrowUp: () => this.#focusRow(rowOf(event) - 1),
				ArrowDown: () => this.#focusRow(rowOf(event) + 1),
				Home: () => this.#focusRow(0),
				Enter: () => find(this.#listed[rowOf(event)].name),
			}),
		);
	}

	/** @param {View} view */
	setView(view) {
		this.#entries = listFunctions(this.#profile, view);
		this.#columns = makeColumns(view);
		if (!this.#columns.some(({ title }) => title === this.#sortedBy))
			this.#sortedBy = this.#columns[0].title;
		const headings = this.#columns.map((column) => this.#makeHeading(column));
		this.#table.createTHead().replaceChildren(element("tr", "", ...headings));
		this.#sort();
	}

	/**
	 * A search narrows the list, except that one for a whole name marks its row.
	 * @param {Search | null} search
	 */
	setSearch(search) {
		const narrowed = this.#narrowing();
		this.#search = search;
		if (narrowed || this.#narrowing()) this.#list();
		else this.#mark();
	}

	focus() {
		this.#focusRow(0);
	}

	#narrowing() {
		return this.#search?.wholeName ? null : this.#search;
	}

	/** @param {Column} column */
	#makeHeading(column) {
		const button = element("button", "", column.title);
		button.addEventListener("click", () => {
			this.#sortedBy = column.title;
			this.#sort();
		});
		const heading = element("th", column.style, button);
		heading.title = column.meaning ?? "";
		heading.scope = "col";
		return heading;
	}

	#sort() {
		const rank = this.#columns.find(({ title }) => title === this.#sortedBy)?.rank;
		this.#entries.sort(
			(a, b) =>
				(rank && (rank(b) - rank(a) || b.after.total - a.after.total)) ||
				compareText(a.name, b.name),
		);
		this.#table.querySelectorAll("th").forEach((heading, index) => {
			if (this.#columns[index].title !== this.#sortedBy) heading.removeAttribute("aria-sort");
			else heading.setAttribute("aria-sort", rank ? "descending" : "ascending");
		});
		this.#list();
	}

	#list() {
		const search = this.#narrowing();
		this.#listed = this.#entries.filter(
			({ label }) => !search || search.matched[nameOf(label)],
		);
		this.#body.replaceChildren();
		this.#addPage();
		if (this.#listed.length) this.#body.rows[0].tabIndex = 0;
	}

	#addPage() {
		const shown = this.#body.rows.length;
		for (const entry of this.#listed.slice(shown, shown + PAGE_SIZE)) {
			const cells = this.#columns.map(({ cell }) => element("td", "", ...cell(entry)));
			const row = element("tr", "", ...cells);
			row.tabIndex = -1;
			this.#body.append(row);
		}
		const left = this.#listed.length - this.#body.rows.length;
		this.#more.hidden = !left;
		this.#more.textContent = `Show more (${formatCounted(left, "function")} left)`;
		this.#mark();
	}

	#mark() {
		[...this.#body.rows].forEach((row, index) =>
			row.classList.toggle("marked", this.#listed[index].name === this.#search?.wholeName),
		);
	}

	/** @param {number} index */
	#focusRow(index) {
		if (index >= this.#body.rows.length) this.#addPage();
		const target = this.#body.rows[index];
		if (!target) return;
		for (const row of this.#body.rows) row.tabIndex = row === target ? 0 : -1;
		target.focus();
	}
}
