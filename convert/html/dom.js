// dom: finds and makes elements. Strings only ever become text nodes.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
	const found = document.getElementById(id);
	if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
	return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
	const made = document.createElement(tag);
	if (className) made.className = className;
	made.append(...children);
	return made;
}

/** @param {string} colour the name of a variable in page.css */
export function swatch(colour) {
	const made = element("span", "swatch");
	made.style.background = `var(--${colour})`;
	return made;
}

/**
 * A list of the first items, with a button for the rest.
 * @template Item
 * @param {Item[]} items
 * @param {number} atFirst
 * @param {(item: Item) => HTMLLIElement} makeRow
 */
export function longList(items, atFirst, makeRow) {
	const shown = items.length > atFirst + 1 ? atFirst : items.length;
	const list = element("ul", "", ...items.slice(0, shown).map(makeRow));
	if (shown === items.length) return list;
	const more = element("button", "more", `${items.length - shown} more…`);
	more.addEventListener("click", () => {
		list.lastChild?.remove();
		for (const item of items.slice(shown)) list.append(makeRow(item));
		(list.children[shown].querySelector("button") ?? list.closest("div"))?.focus();
	});
	list.append(element("li", "", more));
	return list;
}

/**
 * Clears a canvas and gives it the screen's resolution. The context draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
	const context = canvas.getContext("2d");
	if (!context) throw new Error("this browser can't draw on a canvas");
	context.scale(devicePixelRatio, devicePixelRatio);
	return context;
}

/**
 * Runs the action for a key, named as in KeyboardEvent.key with letters in lower case.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => unknown>} actions
 */
export function dispatchKey(event, actions) {
	const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
	if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
	event.preventDefault();
	event.stopPropagation();
	action();
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
	return Math.max(least, Math.min(most, value));
}
