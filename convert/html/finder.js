// finder: the search box, the share that it matches, and the steps from one match to the next.

import { switchSetting } from "./address.js";
import { byId, dispatchKey } from "./dom.js";
import { formatCount, formatShare, formatWeight } from "./format.js";
import { heaviestMatches } from "./matches.js";
import { Search } from "./search.js";

/**
 * @typedef {import("./address.js").Setting} Setting
 * @typedef {import("./frames.js").Frame} Frame
 */

/** An inverted graph can have millions, and nobody steps further than this. */
const MOST_MATCHES = 1000;

export class Finder {
	#box = byId("search", HTMLInputElement);
	#wholeNames = byId("whole-names", HTMLInputElement);
	#buttons = ["previous-match", "next-match"].map((id) => byId(id, HTMLButtonElement));
	/** @type {Search | null} */
	search = null;
	/** @type {Frame[] | null} listed at the first step, with one too many if there are more */
	#matches = null;
	#index = -1;
	#graph;
	#searched;
	#stepped;

	/**
	 * @param {import("./flame.js").FlameGraph} graph
	 * @param {(wasTyped: boolean) => void} searched
	 * @param {() => void} stepped
	 */
	constructor(graph, searched, stepped) {
		this.#graph = graph;
		this.#searched = searched;
		this.#stepped = stepped;
		this.#box.addEventListener("input", () => searched(true));
		this.#wholeNames.addEventListener("change", () => searched(false));
		this.#buttons.forEach((button, index) =>
			button.addEventListener("click", () => this.step(index === 0)),
		);
		this.#box.addEventListener("keydown", (event) =>
			dispatchKey(event, {
				Enter: () => this.step(event.shiftKey),
				ArrowDown: () => graph.focus(),
				Escape: () => {
					this.#box.value = "";
					this.#searched(true);
					graph.focus();
				},
			}),
		);
	}

	get query() {
		return this.#box.value;
	}

	/** Call update() after this. */
	set query(text) {
		this.#box.value = text;
	}

	/** @returns {Setting[]} */
	get settings() {
		/** @type {Setting} */
		const query = {
			key: "search",
			get: () => this.query,
			set: (text) => (this.query = text) === this.query,
		};
		return [query, switchSetting(this.#wholeNames)];
	}

	/** @returns {Setting} */
	get matchSetting() {
		return {
			key: "match",
			get: () =>
				this.#matches?.[this.#index] === this.#graph.cursor ? String(this.#index + 1) : "",
			set: (text) => {
				const index = /^\d+$/.test(text) ? Number(text) - 1 : -1;
				if (index < 0 || index >= this.#countMatches()) return !text;
				this.#graph.pointAt(this.#goTo(index));
				return true;
			},
		};
	}

	/**
	 * The cursor on a picked function, where the search is for something else.
	 * @param {() => string} pickedName
	 * @returns {Setting}
	 */
	pickedSetting(pickedName) {
		const graph = this.#graph;
		return {
			key: "at",
			get: () =>
				this.query &&
				this.search?.exactName !== pickedName() &&
				graph.cursor.name === pickedName() &&
				!this.matchSetting.get()
					? "function"
					: "",
			set: (text) => {
				if (text !== "function" || !pickedName()) return !text;
				const search = new Search(graph.root.shape.profile, `"${pickedName()}"`, true);
				for (const frame of heaviestMatches(graph.root, search, 1)) graph.pointAt(frame);
				return true;
			},
		};
	}

	focus() {
		this.#box.focus();
		this.#box.select();
	}

	/** Searches the graph's present root. */
	update() {
		const { profile } = this.#graph.root.shape;
		this.search = null;
		try {
			if (this.query) this.search = new Search(profile, this.query, this.#wholeNames.checked);
		} catch (error) {
			if (!(error instanceof SyntaxError)) throw error;
		}
		[this.#matches, this.#index] = [null, -1];
		this.#graph.setSearch(this.search);
		byId("match-place", HTMLElement).textContent = "";
		this.#showMatched();
	}

	/** @param {boolean} backwards */
	step(backwards) {
		const count = this.#countMatches();
		if (!count) return;
		const index = backwards ? Math.max(this.#index, 0) + count - 1 : this.#index + 1;
		this.#graph.reveal(this.#goTo(index % count));
		this.#stepped();
	}

	/**
	 * Brings the heaviest frame of a function or a module into view.
	 * @param {string} query
	 */
	revealHeaviest(query) {
		const { root } = this.#graph;
		const isOwn = query === this.query && this.#countMatches() > 0;
		const matches =
			(isOwn && this.#matches) ||
			heaviestMatches(root, new Search(root.shape.profile, query, true), 1);
		if (matches.length) this.#graph.reveal(isOwn ? this.#goTo(0) : matches[0]);
	}

	#countMatches() {
		if (this.search)
			this.#matches ??= heaviestMatches(this.#graph.root, this.search, MOST_MATCHES + 1);
		return Math.min(this.#matches?.length ?? 0, MOST_MATCHES);
	}

	/** @param {number} index */
	#goTo(index) {
		const matches = this.#matches ?? [];
		const count =
			formatCount(this.#countMatches()) + (matches.length > MOST_MATCHES ? "+" : "");
		byId("match-place", HTMLElement).textContent = `${formatCount(index + 1)} of ${count}`;
		return matches[(this.#index = index)];
	}

	#showMatched() {
		const { search } = this;
		const { view, profile } = this.#graph.root.shape;
		const sides = [...view.selections].reverse();
		const weights = sides.map((side) => search?.weightIn(side.weights) ?? 0);
		const output = byId("matched", HTMLElement);
		for (const button of this.#buttons) button.disabled = !weights.some(Boolean);
		this.#box.setAttribute("aria-invalid", String(!search && this.query !== ""));
		output.title = search
			? sides.map((side, index) => formatWeight(weights[index], side.isTime)).join(" → ")
			: "";
		if (!search) {
			output.textContent = this.query && "Not a valid pattern";
		} else if (weights.some(Boolean)) {
			const shares = sides.map((side, index) => formatShare(weights[index], side.weight));
			output.textContent = `${shares.join(" → ")} matched`;
		} else {
			const inWhole = new Search(profile, this.query, true);
			const isHidden = sides.some((side) => inWhole.weightIn(side.weights));
			output.textContent = isHidden ? "Only in whole names" : "No match";
		}
	}
}
