// names: fits a name into the room that it has, with the forms that convert/html_names.h describes.

import { element } from "./dom.js";

/** @typedef {import("./profile.js").Profile} Profile */

/** @type {WeakMap<Element, string[]>} */
const FORMS_OF_ELEMENTS = new WeakMap();

/**
 * A name without its template arguments.
 * @param {Profile} profile
 * @param {number} name
 */
export function shortNameOf({ names, shorter }, name) {
	return String(shorter[name][0] || names[name]);
}

/**
 * From the whole name to the shortest form, which still has the function's own name.
 * @param {Profile} profile
 * @param {number} name
 */
export function formsOf(profile, name) {
	const forms = [profile.names[name], shortNameOf(profile, name)];
	for (const form of profile.shorter[name].slice(1))
		forms.push(
			typeof form === "string"
				? form
				: `…${[...forms[forms.length - 1]].slice(-form).join("")}`,
		);
	return forms;
}

/**
 * The longest form that fits, or else the shortest.
 * @param {string[]} forms
 * @param {number} room in letters
 */
export function chooseForm(forms, room) {
	return forms.find((form) => form.length <= room) ?? forms[forms.length - 1];
}

/**
 * A name for fitNames(), which the pointer shows whole. Put it in a flex box.
 * @param {string[]} forms
 */
export function nameElement(forms) {
	const made = element("span", "name fitted", forms[forms.length - 1]);
	made.title = forms[0];
	FORMS_OF_ELEMENTS.set(made, forms);
	return made;
}

/** @param {Element} container */
export function fitNames(container) {
	const names = [...container.querySelectorAll(".fitted")];
	const context = document.createElement("canvas").getContext("2d");
	if (!context || !names.length) return;
	const { fontSize, fontFamily } = getComputedStyle(names[0]);
	context.font = `${fontSize} ${fontFamily}`;
	const letterWidth = context.measureText("m").width;
	// All are measured before any is changed, which takes one layout.
	const rooms = names.map((name) => (name.clientWidth - 1) / letterWidth);
	names.forEach((name, index) => {
		const text = chooseForm(FORMS_OF_ELEMENTS.get(name) ?? [""], rooms[index]);
		if (text !== name.textContent) name.textContent = text;
	});
}
