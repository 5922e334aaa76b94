// address: keeps the view after the # of the page's address, so that it can be shared and undone.

import { byId } from "./dom.js";

/**
 * One part of the view, as text. "" is what a fresh page has, and can always be set.
 * @typedef {object} Setting
 * @property {string} key
 * @property {() => string} get
 * @property {(text: string) => boolean} set false if this page has no such thing
 */

const LONGEST_QUOTE = 40;
const RETRY_MS = 2000;

/**
 * @param {HTMLInputElement} box
 * @param {boolean} initial
 * @returns {Setting}
 */
export function switchSetting(box, initial = false) {
	return {
		key: box.id,
		get: () => (box.checked === initial ? "" : String(Number(box.checked))),
		set(text) {
			box.checked = text === "1" || (initial && text !== "0");
			return ["", "0", "1"].includes(text);
		},
	};
}

/**
 * @param {string} key
 * @param {HTMLSelectElement} menu
 * @param {string} initial
 * @returns {Setting}
 */
export function menuSetting(key, menu, initial) {
	return {
		key,
		get: () => (menu.value === initial ? "" : menu.value),
		set(text) {
			const known = [...menu.options].some(({ value }) => value === text);
			menu.value = known ? text : initial;
			return known || !text;
		},
	};
}

/**
 * Leaves what reads well, and escapes what would end a link in a message.
 * @param {string} key
 * @param {string} text
 */
function encodeSetting(key, text) {
	const escaped = new URLSearchParams([[key, text]]).toString();
	return escaped.replace(/%2C|%2F|%3A/g, decodeURIComponent);
}

export class Address {
	/** What the user did last, if more of the same is to be one step for Back. */
	#gesture = "";
	#keyIsHeld = false;
	#retry = 0;
	#choices;
	#places;

	/**
	 * @param {Setting[]} choices decide what is shown
	 * @param {Setting[]} places lie within that
	 * @param {() => void} show brings the page in line with the choices
	 */
	constructor(choices, places, show) {
		this.#choices = choices;
		this.#places = places;
		addEventListener("popstate", () => this.#restore(show));
		addEventListener("keydown", (event) => (this.#keyIsHeld = event.repeat), true);
		for (const type of ["keyup", "pointerdown"])
			addEventListener(type, () => (this.#keyIsHeld = false), true);
		this.#restore(show);
	}

	/**
	 * Notes what the user has just changed.
	 * @param {string} gesture such as typing, which is one step however long it goes on
	 */
	save(gesture = "") {
		const parts = [...this.#choices, ...this.#places].flatMap(({ key, get }) => {
			const text = get();
			return text ? [encodeSetting(key, text)] : [];
		});
		const hash = parts.length ? `#${parts.join("&")}` : "";
		clearTimeout(this.#retry);
		if (hash === location.hash) return;
		const continues = this.#keyIsHeld || (gesture !== "" && gesture === this.#gesture);
		this.#gesture = gesture;
		byId("address-faults", HTMLElement).hidden = true;
		try {
			history[continues ? "replaceState" : "pushState"](
				null,
				"",
				location.href.split("#")[0] + hash,
			);
		} catch (error) {
			if (!(error instanceof DOMException)) throw error;
		}
		// Browsers refuse changes that come too fast.
		if (hash !== location.hash) this.#retry = setTimeout(() => this.save(gesture), RETRY_MS);
	}

	/** @param {() => void} show */
	#restore(show) {
		const left = new Map(new URLSearchParams(location.hash.slice(1)));
		/** @param {Setting} setting */
		const apply = ({ key, set }) => set(left.get(key) ?? "") && left.delete(key);
		clearTimeout(this.#retry);
		this.#gesture = "";
		this.#choices.forEach(apply);
		show();
		this.#places.forEach(apply);

		const quotes = [...left].map(([key, text]) => {
			const quote = key === "zoom" ? "all of the zoom" : `${key}=${text}`;
			return quote.length > LONGEST_QUOTE ? `${quote.slice(0, LONGEST_QUOTE)}…` : quote;
		});
		const faults = byId("address-faults", HTMLElement);
		faults.textContent =
			`Could not restore from the address: ${quotes.slice(0, 12).join(", ")}. ` +
			"It may be that of another recording.";
		faults.hidden = !quotes.length;
	}
}
