// menus: the lists of events and of kinds of time.

import { menuSetting } from "./address.js";
import { byId } from "./dom.js";
import { findEvent } from "./profile.js";
import { EventStates, STATES } from "./waits.js";

/**
 * @typedef {import("./address.js").Setting} Setting
 * @typedef {import("./profile.js").Profile} Profile
 */

/**
 * Gives the name of the event to start with.
 * @param {HTMLSelectElement} select
 * @param {Profile} profile
 */
function listEvents(select, { recordings }) {
	const lists = recordings.map(({ events }) =>
		events.map((each) => each.comparedAs ?? each.name),
	);
	for (const name of new Set(lists.flat())) {
		const only = ["only before", "only after"][lists.findIndex((list) => !list.includes(name))];
		select.add(new Option(only && lists.length > 1 ? `${name} (${only})` : name, name));
	}
	return lists[0].find((name) => lists.every((list) => list.includes(name))) ?? select.value;
}

/** Chooses an event, and all of its time or one state. */
export class EventMenus {
	#event = byId("event", HTMLSelectElement);
	#state = byId("state", HTMLSelectElement);
	#firstEvent;
	#profile;
	#changed;

	/**
	 * @param {Profile} profile
	 * @param {() => void} changed
	 */
	constructor(profile, changed) {
		this.#profile = profile;
		this.#changed = changed;
		this.#firstEvent = listEvents(this.#event, profile);
		this.#event.addEventListener("change", () => {
			this.#offerStates();
			changed();
		});
		this.#state.addEventListener("change", changed);
	}

	get eventName() {
		return this.#event.value;
	}

	get state() {
		const state = STATES.findIndex(({ name }) => name.toLowerCase() === this.#state.value);
		return state < 0 ? null : state;
	}

	/** @returns {Setting[]} */
	get settings() {
		const event = menuSetting("event", this.#event, this.#firstEvent);
		/** @param {string} text */
		const set = (text) => {
			const known = event.set(text);
			this.#offerStates();
			return known;
		};
		return [{ ...event, set }, menuSetting("state", this.#state, "")];
	}

	chooseNextState() {
		this.#state.selectedIndex = (this.#state.selectedIndex + 1) % this.#state.length;
		this.#changed();
	}

	#offerStates() {
		const listed = this.#profile.recordings.flatMap(
			(each) => new EventStates(this.#profile, each, findEvent(each, this.eventName)).listed,
		);
		const states = [...new Set(listed)].sort();
		const offered = states.length > 1 ? states.map((state) => STATES[state].name) : [];
		this.#state.replaceChildren(
			new Option("All", ""),
			...offered.map((name) => new Option(name, name.toLowerCase())),
		);
		byId("state-choice", HTMLElement).hidden = !offered.length;
	}
}
