// main: reads the controls, and hands what they select to the parts of the page.

import { Address, menuSetting, switchSetting } from "./address.js";
import { byId, dispatchKey } from "./dom.js";
import { Finder } from "./finder.js";
import { FlameGraph } from "./flame.js";
import { Frame } from "./frames.js";
import { explainEmpty, showHeading, showTotals } from "./header.js";
import { Inspector } from "./inspector.js";
import { ThreadLanes } from "./lanes.js";
import { EventMenus } from "./menus.js";
import { Palette, showLegend } from "./palette.js";
import { decodeProfile } from "./profile.js";
import { TimeRange } from "./range.js";
import { Selection, View } from "./selection.js";
import { ShapingControls } from "./shaping_controls.js";
import { ActivityStrip } from "./strip.js";
import { FunctionTable } from "./table.js";
import { ThreadMenu } from "./thread_menu.js";

/**
 * @typedef {import("./address.js").Setting} Setting
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {"function" | "module"} RowKind
 */

/**
 * The search for exactly one row of the table.
 * @param {RowKind} kind
 * @param {string} name
 */
function queryFor(kind, name) {
	return kind === "module" ? `module:${name}` : `"${name}"`;
}

class Page {
	#widths = byId("width", HTMLSelectElement);
	#normalize = byId("normalize", HTMLInputElement);
	#inverted = byId("inverted", HTMLInputElement);
	#merged = byId("merged", HTMLInputElement);
	#byModule = byId("by-module", HTMLInputElement);
	/** The names of the rows that the user has picked, or "". */
	#picked = { function: "", module: "" };
	#eventMenus;
	#threadMenu;
	#shaping;
	#ranges;
	#strips;
	#lanes;
	#graph;
	#finder;
	#table;
	#inspector;
	#address;

	/** @param {Profile} profile */
	constructor(profile) {
		const comparing = profile.recordings.length > 1;
		const palette = new Palette();
		const changed = () => this.#change(() => this.#show());
		showHeading(profile);
		this.#eventMenus = new EventMenus(profile, changed);
		this.#threadMenu = new ThreadMenu(profile, changed);
		this.#shaping = new ShapingControls(profile, changed);
		for (const id of ["width-choice", "normalize-choice"])
			byId(id, HTMLElement).hidden = !comparing;
		for (const id of ["toolbar", "finder"])
			byId(id, HTMLElement).hidden = !this.#eventMenus.eventName;

		this.#ranges = profile.recordings.map((recording) => new TimeRange(recording));
		this.#strips = profile.recordings.map((recording, index) => {
			const title = comparing ? ["Activity after", "Activity before"][index] : "Activity";
			const filtered = profile.filters.some((flag) => !flag.startsWith("--event"));
			const strip = new ActivityStrip(
				title + (filtered ? ", filtered" : ""),
				this.#ranges[index],
				palette,
				changed,
			);
			if (recording.sliceCount > 1) byId("strips", HTMLElement).prepend(strip.element);
			return strip;
		});
		// The threads of two runs have different ids, so a lane would choose from only one.
		this.#lanes = comparing
			? null
			: new ThreadLanes(this.#ranges[0], palette, (threads) => {
					this.#threadMenu.choice = threads;
					changed();
				});

		const actions = this.#makeActions();
		this.#graph = new FlameGraph(palette, actions, () => this.#address.save());
		this.#finder = new Finder(
			this.#graph,
			(wasTyped) => this.#change(() => this.#search(), wasTyped ? "search" : ""),
			() => this.#address.save("match"),
		);
		this.#table = new FunctionTable(
			(name) => this.#toggleRow(this.#rowKind, name),
			() => this.#address.save(),
		);
		this.#inspector = new Inspector(actions);
		this.#address = new Address(
			this.#listChoices(profile),
			[
				this.#table.sortSetting,
				this.#graph.zoomSetting,
				this.#finder.matchSetting,
				this.#finder.pickedSetting(() => this.#picked.function),
			],
			() => this.#show(),
		);
		this.#listenToControls(changed);
		this.#listenToKeys();
	}

	/** @param {boolean} dark */
	setTheme(dark) {
		document.documentElement.classList.toggle("dark", dark);
		const palette = new Palette();
		for (const part of [this.#graph, ...this.#strips, this.#lanes]) part?.setPalette(palette);
	}

	/** @returns {RowKind} */
	get #rowKind() {
		return this.#byModule.checked ? "module" : "function";
	}

	/** @returns {import("./inspector.js").FunctionActions} */
	#makeActions() {
		return {
			pick: (name) => this.#change(() => this.#pick("function", name)),
			focus: (name) => this.#shaping.focusOn(name),
			hide: (name) => {
				if (name === this.#picked.function) this.#pick("function", "");
				this.#shaping.hide(name);
				this.#graph.focus();
			},
			close: () => {
				this.#change(() => this.#pick("function", ""));
				this.#graph.focus();
			},
			toggle: (name) => this.#toggleRow("function", name, false),
		};
	}

	/**
	 * @param {Profile} profile
	 * @returns {Setting[]}
	 */
	#listChoices({ recordings, normalize, names, modules }) {
		/** @type {(kind: RowKind, known: string[]) => Setting} */
		const pickSetting = (kind, known) => ({
			key: kind,
			get: () => this.#picked[kind],
			set: (text) => (this.#picked[kind] = known.includes(text) ? text : "") === text,
		});
		const comparison = [
			menuSetting("widths", this.#widths, "both"),
			switchSetting(this.#normalize, normalize),
		];
		return [
			...this.#eventMenus.settings,
			this.#threadMenu.setting,
			...this.#ranges.map((range, index) => range.setting(index ? "base-time" : "time")),
			...(recordings.length > 1 ? comparison : []),
			...[this.#inverted, this.#merged, this.#byModule].map((box) => switchSetting(box)),
			...this.#shaping.settings,
			...this.#finder.settings,
			pickSetting("function", names),
			pickSetting("module", modules),
		];
	}

	/** @param {() => void} changed */
	#listenToControls(changed) {
		for (const control of [this.#widths, this.#normalize])
			control.addEventListener("change", changed);
		for (const control of [this.#inverted, this.#merged])
			control.addEventListener("change", () =>
				this.#change(() => {
					this.#showGraph(this.#graph.root.shape.view);
					this.#finder.update();
				}),
			);
		this.#byModule.addEventListener("change", () => this.#change(() => this.#showTable()));
		byId("theme", HTMLElement).addEventListener("click", () =>
			this.setTheme(!document.documentElement.classList.contains("dark")),
		);
		byId("show-help", HTMLElement).addEventListener("click", () =>
			byId("help", HTMLDialogElement).showModal(),
		);
	}

	#listenToKeys() {
		document.addEventListener("keydown", (event) => {
			const typing =
				event.target instanceof HTMLInputElement && event.target.type === "search";
			if (typing || byId("help", HTMLDialogElement).open) return;
			dispatchKey(event, {
				"/": () => this.#finder.focus(),
				"?": () => byId("show-help", HTMLElement).click(),
				n: () => {
					this.#graph.focus();
					this.#finder.step(event.shiftKey);
				},
				i: () => this.#inverted.click(),
				m: () => this.#merged.click(),
				c: () => byId("collapse", HTMLElement).click(),
				b: () => this.#byModule.click(),
				d: () => byId("theme", HTMLElement).click(),
				g: () => this.#graph.focus(),
				t: () => this.#table.focus(),
				p: () => this.#inspector.focus(),
				a: () => this.#strips.at(-1)?.element.focus(),
				l: () => this.#lanes?.focus(),
				w: () => this.#eventMenus.chooseNextState(),
			});
		});
	}

	/**
	 * @param {() => void} apply something that the user asked for, and that Back undoes
	 * @param {string} [gesture]
	 */
	#change(apply, gesture) {
		apply();
		this.#address.save(gesture);
	}

	#show() {
		const { profile } = this.#shaping;
		const { eventName, state } = this.#eventMenus;
		const threads = this.#threadMenu.choice;
		const selections = profile.recordings.map((recording, index) => {
			const range = this.#ranges[index].slices;
			return new Selection(profile, recording, { eventName, threads, state, range });
		});
		const view = new View(selections, this.#normalize.checked, this.#widths.value);
		const empty = byId("empty", HTMLElement);
		empty.textContent = explainEmpty(view);
		empty.hidden = !empty.textContent;
		for (const id of ["graph", "status"]) byId(id, HTMLElement).hidden = !empty.hidden;
		showTotals(view);
		showLegend(view);
		this.#threadMenu.show(selections, this.#lanes?.titleOf(view.after));
		this.#lanes?.setSelection(view.after, this.#threadMenu.chosenName);
		selections.forEach((side, index) => this.#strips[index].setSelection(side));
		this.#inspector.show(view, this.#picked.function);
		this.#showGraph(view);
		this.#finder.update();
		this.#showTable();
	}

	/** @param {View} view */
	#showGraph(view) {
		const [inverted, merged] = [this.#inverted.checked, this.#merged.checked];
		this.#graph.setRoot(Frame.root({ profile: view.after.profile, view, inverted, merged }));
	}

	#showTable() {
		const { view } = this.#graph.root.shape;
		const kind = this.#rowKind;
		this.#table.show(view, kind === "module", this.#finder.search, this.#picked[kind]);
	}

	#search() {
		this.#finder.update();
		this.#showTable();
	}

	/**
	 * @param {RowKind} kind
	 * @param {string} name
	 * @param {boolean} reveals its heaviest frame
	 */
	#toggleRow(kind, name, reveals = true) {
		const isPicked = this.#picked[kind] === name;
		this.#change(() => this.#pick(kind, isPicked ? "" : name, reveals));
	}

	/**
	 * Marks the frames too, unless the search box holds a search that the table's rows come from.
	 * @param {RowKind} kind
	 * @param {string} name "" for none
	 * @param {boolean} reveals its heaviest frame
	 */
	#pick(kind, name, reveals = true) {
		const finder = this.#finder;
		const boxIsFree = name
			? finder.query === queryFor("module", this.#picked.module) ||
				!finder.search?.narrow(this.#byModule.checked)
			: finder.query === queryFor(kind, this.#picked[kind]);
		this.#picked[kind] = name;
		this.#inspector.show(this.#graph.root.shape.view, this.#picked.function);
		if (name && kind === "function") this.#inspector.bringIntoView();
		if (boxIsFree) finder.query = name && queryFor(kind, name);
		this.#search();
		if (name && reveals) finder.revealHeaviest(queryFor(kind, name));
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
