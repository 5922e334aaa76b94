// table: the hottest functions, or in a comparison those that changed most.

import { byId, dispatchKey, element, swatch } from "./dom.js";
import { formatCount, formatCounted, formatDifference, formatShare } from "./format.js";
import { compareText } from "./frames.js";
import { KIND_NAMES } from "./palette.js";
import { KINDS, kindOf, nameOf } from "./profile.js";
import { tallyFunctions } from "./selection.js";

/**
 * @typedef {import("./selection.js").View} View
 * @typedef {import("./search.js").Search} Search
 * @typedef {{own: number, total: number}} Amounts
 * @typedef {{label: number, name: string, after: Amounts, before: Amounts, badge: string}} Entry
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {(entry: Entry) => number} [rank] the greatest comes first; by name without it
 * @property {(entry: Entry, whole: number) => (Node | string)[]} cell
 */

const PAGE_SIZE = 100;

/**
 * @param {string} title
 * @param {keyof Amounts} key
 * @returns {Column}
 */
function shareColumn(title, key) {
	return {
		title,
		rank: ({ after }) => after[key],
		cell({ after }, whole) {
			const share = element("span", "share", formatShare(after[key], whole));
			share.style.setProperty("--share", `${(100 * after[key]) / whole}%`);
			return [element("span", "muted", formatCount(after[key])), share];
		},
	};
}

/**
 * @param {string} title
 * @param {keyof Amounts} key
 * @returns {Column}
 */
function changeColumn(title, key) {
	return {
		title,
		rank: ({ before, after }) => Math.abs(after[key] - before[key]),
		cell({ before, after }) {
			const style = ["shrank", "muted", "grew"][Math.sign(after[key] - before[key]) + 1];
			return [element("span", style, formatDifference(before[key], after[key]))];
		},
	};
}

/**
 * @param {"before" | "after"} side
 * @returns {Column}
 */
function sideColumn(side) {
	return {
		title: `Self ${side}`,
		rank: (entry) => entry[side].own,
		cell: (entry) => [formatCount(entry[side].own)],
	};
}

/** @type {Column} */
const NAME_COLUMN = {
	title: "Function",
	cell({ label, name, badge }) {
		const mark = swatch(KINDS[kindOf(label)]);
		mark.title = KIND_NAMES[kindOf(label)];
		const text = element("span", "name", name);
		text.title = name;
		return [mark, badge && element("span", "badge", badge), text];
	},
};

/**
 * @param {import("./profile.js").Profile} profile
 * @param {View} view
 */
function listFunctions(profile, view) {
	const tallies = view.selections.map(({ weights }) => tallyFunctions(profile, weights));
	const [after, before] = [tallies[0], tallies.at(1)];
	/** @type {Entry[]} */
	const entries = [];
	after.total.forEach((total, id) => {
		const baseTotal = before?.total[id] ?? 0;
		if (!total && !baseTotal) return;
		const label = (total || !before ? after : before).label[id];
		entries.push({
			label,
			name: profile.names[nameOf(label)],
			after: { own: after.own[id], total },
			before: { own: view.scale(before?.own[id] ?? 0), total: view.scale(baseTotal) },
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
	#whole = 0;
	#profile;
	#columns;
	#sortedBy;

	/**
	 * @param {import("./profile.js").Profile} profile
	 * @param {(name: string) => void} find
	 */
	constructor(profile, find) {
		const comparing = profile.recordings.length > 1;
		this.#profile = profile;
		this.#columns = comparing
			? [changeColumn("Self change", "own"), sideColumn("before"), sideColumn("after")]
			: [shareColumn("Self", "own")];
		this.#columns.push(
			comparing ? changeColumn("Total change", "total") : shareColumn("Total", "total"),
			NAME_COLUMN,
		);
		this.#sortedBy = this.#columns[0];
		this.#table.classList.toggle("comparing", comparing);
		const headings = this.#columns.map((column) => this.#makeHeading(column));
		this.#table.createTHead().append(element("tr", "", ...headings));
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
		this.#whole = view.after.weight;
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
			this.#sortedBy = column;
			this.#sort();
		});
		const heading = element("th", "", button);
		heading.scope = "col";
		return heading;
	}

	#sort() {
		const { rank } = this.#sortedBy;
		this.#entries.sort(
			(a, b) =>
				(rank && (rank(b) - rank(a) || b.after.total - a.after.total)) ||
				compareText(a.name, b.name),
		);
		this.#table.querySelectorAll("th").forEach((heading, index) => {
			if (this.#columns[index] !== this.#sortedBy) heading.removeAttribute("aria-sort");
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
			const cells = this.#columns.map(({ cell }) =>
				element("td", "", ...cell(entry, this.#whole)),
			);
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
