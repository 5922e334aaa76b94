// main: reads the controls, and hands what they select to the parts of the page.

import { byId, dispatchKey } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { formatShare, formatWeight } from "./format.js";
import { Frame } from "./frames.js";
import { explainEmpty, showHeading, showTotals } from "./header.js";
import { ThreadLanes } from "./lanes.js";
import { StateMenu, ThreadMenu, listEvents } from "./menus.js";
import { Palette, showLegend } from "./palette.js";
import { decodeProfile } from "./profile.js";
import { TimeRange } from "./range.js";
import { Search } from "./search.js";
import { Selection, View } from "./selection.js";
import { ActivityStrip } from "./strip.js";
import { FunctionTable } from "./table.js";

class Page {
	#event = byId("event", HTMLSelectElement);
	#widths = byId("width", HTMLSelectElement);
	#normalize = byId("normalize", HTMLInputElement);
	#inverted = byId("inverted", HTMLInputElement);
	#merged = byId("merged", HTMLInputElement);
	#query = byId("search", HTMLInputElement);
	/** @type {Search | null} */
	#search = null;
	#profile;
	#threadMenu;
	#stateMenu;
	#ranges;
	#strips;
	#lanes;
	#view;
	#graph;
	#table;

	/** @param {import("./profile.js").Profile} profile */
	constructor(profile) {
		const comparing = profile.recordings.length > 1;
		const palette = new Palette();
		this.#profile = profile;
		showHeading(profile);
		listEvents(this.#event, profile);
		this.#threadMenu = new ThreadMenu(profile, () => this.#select());
		this.#stateMenu = new StateMenu(profile, () => this.#select());
		this.#stateMenu.offerFor(this.#event.value);
		this.#normalize.checked = profile.normalize;
		for (const id of ["width-choice", "normalize-choice"])
			byId(id, HTMLElement).hidden = !comparing;
		byId("toolbar", HTMLElement).hidden = !this.#event.length;

		this.#ranges = profile.recordings.map((recording) => new TimeRange(recording));
		this.#strips = profile.recordings.map((recording, index) => {
			const title = comparing ? ["Activity after", "Activity before"][index] : "Activity";
			const strip = new ActivityStrip(title, this.#ranges[index], palette, () =>
				this.#select(),
			);
			if (recording.sliceCount > 1) byId("strips", HTMLElement).prepend(strip.element);
			return strip;
		});
		// The threads of two runs have different ids, so a lane would choose from only one.
		this.#lanes = comparing
			? null
			: new ThreadLanes(this.#ranges[0], palette, (threads, name) => {
					this.#threadMenu.choose(threads, name);
					this.#select();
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
		for (const part of [this.#graph, ...this.#strips, this.#lanes]) part?.setPalette(palette);
	}

	#listenToControls() {
		this.#event.addEventListener("change", () => this.#stateMenu.offerFor(this.#event.value));
		for (const control of [this.#event, this.#widths, this.#normalize])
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
				l: () => this.#lanes?.focus(),
				w: () => this.#stateMenu.chooseNext(),
			});
		});
	}

	#makeView() {
		const selections = this.#profile.recordings.map(
			(recording, index) =>
				new Selection(this.#profile, recording, {
					eventName: this.#event.value,
					threads: this.#threadMenu.choice,
					state: this.#stateMenu.state,
					range: this.#ranges[index].slices,
				}),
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
		showLegend(view);
		view.selections.forEach((side, index) => this.#strips[index].setSelection(side));
		this.#lanes?.setSelection(view.after, this.#threadMenu.chosenName);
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
		output.title = sides
			.map((side, index) => formatWeight(weights[index], side.isTime))
			.join(" → ");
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
