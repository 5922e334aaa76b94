// inspector: one function's weights, its callers and callees side by side, and its hot lines.

import { shareBar, showChange, showWeight } from "./columns.js";
import { byId, dispatchKey, element, longList } from "./dom.js";
import { formatShare, formatWeight } from "./format.js";
import { compareText } from "./frames.js";
import { describeLines } from "./hot_lines.js";
import { fitNames, formsOf, nameElement } from "./names.js";
import { KIND_TRUNCATED, kindOf, nameOf } from "./profile.js";
import { byCall, byFunction, byModule, rank } from "./ranking.js";

/**
 * @typedef {import("./selection.js").View} View
 *
 * What the user can ask for, given a function's name.
 * @typedef {Record<"pick" | "focus" | "hide" | "close" | "toggle", (name: string) => void>} FunctionActions
 */

const CALLS_AT_FIRST = 6;

/**
 * @param {View} view
 * @param {number} name
 */
function describeFunction(view, name) {
	const { profile, weight: whole, isTime, weights, states } = view.after;
	const [after, before] = view.selections.map((side) =>
		rank(profile, byFunction(profile), side.weights, side.states),
	);
	const facts = /** @type {const} */ (["own", "total"]).map((key) => {
		const weight = after[key][name];
		return element(
			"span",
			"",
			element("span", "muted", key === "own" ? "Self " : "Total "),
			`${formatWeight(weight, isTime)} (${formatShare(weight, whole)})`,
			...(before
				? [", change ", showChange(view.scale(before[key][name]), weight, isTime)]
				: []),
		);
	});
	const { total } = rank(profile, byModule(profile, name), weights, states);
	const modules = profile.modules.filter((_, index) => total[index]);
	return [...facts, element("span", "muted", modules.join(", "))];
}

/**
 * The weight of the stacks that start with a function.
 * @param {import("./selection.js").Selection} selection
 * @param {number} name
 */
function weighOutermost({ tree: { parent, label }, weights }, name) {
	return weights.total.reduce(
		(sum, weight, node) =>
			parent[node] && !parent[parent[node]] && nameOf(label[node]) === name
				? sum + weight
				: sum,
		0,
	);
}

/**
 * @param {View} view
 * @param {number} name
 * @param {"callers" | "callees"} side
 * @param {(name: string) => void} pick
 */
function describeCalls(view, name, side, pick) {
	const { profile, weight: whole, isTime } = view.after;
	const { names } = profile;
	const [after, before] = view.selections.map(
		({ weights, states }) => rank(profile, byCall(profile, name, side), weights, states).total,
	);
	const others = [...after.keys()]
		.filter((other) => after[other] || before?.[other])
		.sort((a, b) => after[b] - after[a] || compareText(names[a], names[b]));
	const list = longList(others, CALLS_AT_FIRST, (other) => {
		const amount = element(
			"span",
			"amount",
			before
				? showChange(view.scale(before[other]), after[other], isTime)
				: showWeight("muted", after[other], isTime),
			shareBar(after[other], whole),
		);
		const button = element("button", "call", amount, nameElement(formsOf(profile, other)));
		button.addEventListener("click", () => pick(names[other]));
		return element("li", "", button);
	});
	const title = side === "callers" ? "Callers" : "Callees";
	const section = element(
		"section",
		"",
		element("h3", "", title, element("span", "muted", before ? ": change, share after" : "")),
		others.length ? list : element("p", "muted", "None"),
	);
	const outermost = side === "callers" ? weighOutermost(view.after, name) : 0;
	if (outermost && others.length)
		section.append(
			element(
				"p",
				"muted",
				`${formatWeight(outermost, isTime)} (${formatShare(outermost, whole)}) has no caller in its stack`,
			),
		);
	section.id = side;
	return section;
}

export class Inspector {
	#panel = byId("inspector", HTMLElement);
	#body = byId("inspected", HTMLElement);
	#name = "";
	#pick;

	/** @param {FunctionActions} actions */
	constructor(actions) {
		this.#pick = actions.pick;
		for (const action of /** @type {const} */ (["focus", "hide", "close"]))
			byId(`${action}-function`, HTMLElement).addEventListener("click", () =>
				actions[action](this.#name),
			);
		this.#panel.addEventListener("keydown", (event) =>
			dispatchKey(event, { Escape: () => actions.close(this.#name) }),
		);
		new ResizeObserver(() => fitNames(this.#panel)).observe(this.#panel);
		// A click may have unfolded a list.
		this.#body.addEventListener("click", () => fitNames(this.#panel));
	}

	/**
	 * @param {View} view
	 * @param {string} name "" closes the panel
	 */
	show(view, name) {
		const { profile } = view.after;
		const hadFocus = this.#body.contains(document.activeElement);
		const index = profile.names.indexOf(name);
		this.#panel.hidden = index < 0;
		if (index < 0) return;
		const calls = /** @type {const} */ (["callers", "callees"]).map((side) =>
			describeCalls(view, index, side, this.#pick),
		);
		byId("hide-function", HTMLElement).hidden = !profile.sites.label.some(
			(label) => nameOf(label) === index && kindOf(label) < KIND_TRUNCATED,
		);
		byId("inspected-name", HTMLElement).replaceChildren(nameElement(formsOf(profile, index)));
		this.#body.replaceChildren(
			element("div", "facts", ...describeFunction(view, index)),
			element("div", "calls", ...calls),
			...describeLines(view, index),
		);
		if (name !== this.#name) this.#body.scrollTop = 0;
		this.#name = name;
		if (hadFocus) this.#body.focus();
		fitNames(this.#panel);
	}

	/** A narrow window has the panel below the table. */
	bringIntoView() {
		this.#panel.scrollIntoView({ block: "nearest" });
	}

	focus() {
		this.#body.focus();
	}
}
