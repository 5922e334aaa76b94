// shaping_controls: the Focus and Hide boxes and Collapse recursion, and the profile that they give.

import { switchSetting } from "./address.js";
import { byId, element } from "./dom.js";
import { compilePattern, escapePattern } from "./patterns.js";
import { KIND_THREAD, kindOf, nameOf } from "./profile.js";
import { shapeProfile } from "./shaping.js";

/** @typedef {import("./profile.js").Profile} Profile */

let isPressed = false;
for (const type of ["pointerdown", "pointerup", "pointercancel", "keydown"])
	addEventListener(type, () => (isPressed = type === "pointerdown"), true);

/**
 * A box applies when a press elsewhere takes its focus. What was pressed must stay for the click.
 * @param {() => void} apply
 */
function afterClick(apply) {
	if (isPressed) addEventListener("pointerup", () => setTimeout(apply), { once: true });
	else apply();
}

export class ShapingControls {
	#focus = byId("focus", HTMLInputElement);
	#hide = byId("hide", HTMLInputElement);
	#collapse = byId("collapse", HTMLInputElement);
	/** What the controls said when `#shaped` was made. */
	#appliedAs = "";
	#whole;
	#shaped;
	#changed;

	/**
	 * @param {Profile} profile
	 * @param {() => void} changed
	 */
	constructor(profile, changed) {
		this.#whole = this.#shaped = profile;
		this.#changed = () => this.#wanted === this.#appliedAs || changed();
		this.#collapse.addEventListener("change", this.#changed);
		// Half a pattern would throw the zoom away, so a box waits for Enter.
		for (const box of [this.#focus, this.#hide]) {
			box.addEventListener("change", () => afterClick(this.#changed));
			box.addEventListener("input", () => box.value || this.#changed());
		}
	}

	/** @returns {import("./address.js").Setting[]} */
	get settings() {
		const boxes = [this.#focus, this.#hide].map((box) => ({
			key: box.id,
			get: () => box.value,
			/** @param {string} text */
			set: (text) => (box.value = text) === box.value,
		}));
		return [...boxes, switchSetting(this.#collapse)];
	}

	get #wanted() {
		return JSON.stringify([this.#focus.value, this.#hide.value, this.#collapse.checked]);
	}

	/** The same object for as long as the controls stay as they are. */
	get profile() {
		if (this.#wanted === this.#appliedAs) return this.#shaped;
		this.#appliedAs = this.#wanted;
		byId("pattern-faults", HTMLElement).replaceChildren();
		return (this.#shaped = shapeProfile(this.#whole, {
			focused: this.#matchNames(this.#focus, "Focus"),
			hidden: this.#matchNames(this.#hide, "Hide"),
			collapses: this.#collapse.checked,
		}));
	}

	/** @param {string} name */
	focusOn(name) {
		this.#focus.value = `^${escapePattern(name)}$`;
		this.#changed();
	}

	/** @param {string} name */
	hide(name) {
		const earlier = this.#hide.value && `${this.#hide.value}|`;
		this.#hide.value = `${earlier}^${escapePattern(name)}$`;
		this.#changed();
	}

	/**
	 * Gives null for a box without a valid pattern.
	 * @param {HTMLInputElement} box
	 * @param {string} title
	 */
	#matchNames(box, title) {
		const { names, sites } = this.#whole;
		/** @param {string} fault */
		const complain = (fault) => {
			box.setAttribute("aria-invalid", "true");
			byId("pattern-faults", HTMLElement).append(
				element("p", "warning", `${title} ${fault}`),
			);
		};
		box.removeAttribute("aria-invalid");
		if (!box.value) return null;
		try {
			const pattern = compilePattern(box.value);
			const matched = names.map((name) => pattern.test(name));
			if (
				!sites.label.some(
					(label) => kindOf(label) !== KIND_THREAD && matched[nameOf(label)],
				)
			)
				complain("matches no frame.");
			return matched;
		} catch (error) {
			if (!(error instanceof SyntaxError)) throw error;
			complain(
				"is no regular expression, and is left out. " +
					"Put a \\ before each of ( ) [ { + * ? that stands for itself.",
			);
			return null;
		}
	}
}
