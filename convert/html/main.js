// main: reads the controls, and hands what they select to the parts of the page.

import { byId, dispatchKey } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { formatCount, formatShare } from "./format.js";
import { Frame } from "./frames.js";
import { explainEmpty, listEvents, listThreads, showHeading, showTotals } from "./header.js";
import { Palette, showLegend } from "./palette.js";
import { decodeProfile } from "./profile.js";
import { Search } from "./search.js";
import { Selection, View } from "./selection.js";
import { ActivityStrip } from "./strip.js";
import { FunctionTable } from "./table.js";

class Page {
	#event = byId("event", HTMLSelectElement);
	#thread = byId("thread", HTMLSelectElement);
	#widths = byId("width", HTMLSelectElement);
	#normalize = byId("normalize", HTMLInputElement);
	#inverted = byId("inverted", HTMLInputElement);
	#merged = byId("merged", HTMLInputElement);
	#query = byId("search", HTMLInputElement);
	/** @type {Search | null} */
	#search = null;
	#profile;
	#threadTests;
	#strips;
	#view;
	#graph;
	#table;

	/** @param {import("./profile.js").Profile} profile */
	constructor(profile) {
		const comparing = profile.recordings.length > 1;
		const palette = new Palette();
		this.#profile = profile;
		showHeading(profile);
		showLegend(comparing);
		listEvents(this.#event, profile);
		this.#threadTests = listThreads(this.#thread, profile);
		this.#normalize.checked = profile.normalize;
		for (const id of ["width-choice", "normalize-choice"])
			byId(id, HTMLElement).hidden = !comparing;
		byId("toolbar", HTMLElement).hidden = !this.#event.length;

		this.#strips = profile.recordings.map((recording, index) => {
			const title = comparing ? ["Activity after", "Activity before"][index] : "Activity";
			const strip = new ActivityStrip(title, recording, palette, () => this.#select());
			if (recording.sliceCount > 1) byId("strips", HTMLElement).prepend(strip.element);
			return strip;
		});
		this.#view = this.#makeView();
		const root = this.#makeRoot();
		this.#graph = new FlameGraph(root, palette, (name) => this.#find(name));
		this.#table = new FunctionTable(profile, (name) => this.#find(name));
		this.#show(root);
		this.#listenToControls();
		this.#listenToKeys();
	}

	/** @param {boolean} dark */
	setTheme(dark) {
		document.documentElement.classList.toggle("dark", dark);
		const palette = new Palette();
		for (const part of [this.#graph, ...this.#strips]) part.setPalette(palette);
	}

	#listenToControls() {
		for (const control of [this.#event, this.#thread, this.#widths, this.#normalize])
			control.addEventListener("change", () => this.#select());
		for (const control of [this.#inverted, this.#merged])
			control.addEventListener("change", () => this.#graph.setRoot(this.#makeRoot()));
		this.#query.addEventListener("input", () => this.#runSearch());
		byId("theme", HTMLElement).addEventListener("click", () =>
			this.setTheme(!document.documentElement.classList.contains("dark")),
		);
		byId("show-help", HTMLElement).addEventListener("click", () =>
			byId("help", HTMLDialogElement).showModal(),
		);
	}

	#listenToKeys() {
		const graph = byId("graph", HTMLElement);
		const focusSearch = () => {
			this.#query.focus();
			this.#query.select();
		};
		this.#query.addEventListener("keydown", (event) =>
			dispatchKey(event, {
				Enter: () => this.#graph.goToMatch(event.shiftKey),
				ArrowDown: () => graph.focus(),
				Escape: () => {
					this.#query.value = "";
					this.#runSearch();
					graph.focus();
				},
			}),
		);
		document.addEventListener("keydown", (event) => {
			const typing =
				event.target === this.#query || event.target instanceof HTMLSelectElement;
			if (typing || byId("help", HTMLDialogElement).open) return;
			dispatchKey(event, {
				"/": focusSearch,
				"?": () => byId("show-help", HTMLElement).click(),
				n: () => {
					graph.focus();
					this.#graph.goToMatch(event.shiftKey);
				},
				i: () => this.#inverted.click(),
				m: () => this.#merged.click(),
				d: () => byId("theme", HTMLElement).click(),
				g: () => graph.focus(),
				t: () => this.#table.focus(),
				a: () => this.#strips.at(-1)?.element.focus(),
			});
		});
	}

	#makeView() {
		const { tree, recordings } = this.#profile;
		const keepsThread = this.#threadTests[this.#thread.selectedIndex];
		const selections = recordings.map(
			(recording, index) =>
				new Selection(
					tree,
					recording,
					this.#event.value,
					keepsThread,
					this.#strips[index].range,
				),
		);
		return new View(selections, this.#normalize.checked, this.#widths.value);
	}

	#makeRoot() {
		const [inverted, merged] = [this.#inverted.checked, this.#merged.checked];
		return Frame.root({ profile: this.#profile, view: this.#view, inverted, merged });
	}

	#select() {
		this.#view = this.#makeView();
		this.#show(this.#makeRoot());
	}

	/** @param {Frame} root */
	#show(root) {
		const view = this.#view;
		const empty = byId("empty", HTMLElement);
		empty.textContent = explainEmpty(view);
		empty.hidden = !empty.textContent;
		for (const id of ["graph", "status"]) byId(id, HTMLElement).hidden = !empty.hidden;
		showTotals(view);
		view.selections.forEach(({ activity }, index) => this.#strips[index].setActivity(activity));
		this.#table.setView(view);
		this.#graph.setRoot(root);
		this.#showMatched();
	}

	/**
	 * Searches for one function, or stops doing so.
	 * @param {string} name
	 */
	#find(name) {
		this.#query.value = this.#search?.wholeName === name ? "" : `"${name}"`;
		this.#runSearch();
	}

	#runSearch() {
		this.#search = null;
		try {
			if (this.#query.value) this.#search = new Search(this.#profile, this.#query.value);
		} catch (error) {
			if (!(error instanceof SyntaxError)) throw error;
		}
		this.#graph.setSearch(this.#search);
		this.#table.setSearch(this.#search);
		this.#showMatched();
	}

	#showMatched() {
		const search = this.#search;
		const invalid = !search && this.#query.value !== "";
		const output = byId("matched", HTMLElement);
		this.#query.setAttribute("aria-invalid", String(invalid));
		output.textContent = invalid ? "Not a valid pattern" : "";
		if (!search) return;
		const sides = [...this.#view.selections].reverse();
		const weights = sides.map((side) => search.weightIn(side.weights));
		const shares = sides.map((side, index) => formatShare(weights[index], side.weight));
		output.textContent = weights.some(Boolean) ? `${shares.join(" → ")} matched` : "No match";
		output.title = weights.map(formatCount).join(" → ");
	}
}

function openPage() {
	const prefersDark = matchMedia("(prefers-color-scheme: dark)");
	document.documentElement.classList.toggle("dark", prefersDark.matches);
	const page = new Page(decodeProfile(byId("data", HTMLScriptElement).text));
	prefersDark.addEventListener("change", () => page.setTheme(prefersDark.matches));
	performance.mark("drawn");
}

openPage();
