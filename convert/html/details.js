// details: the numbers of one frame, in the tooltip and in the status line under the graph.

import { byId, clamp, element } from "./dom.js";
import {
	formatChange,
	formatCount,
	formatDifference,
	formatShare,
	formatWeight,
} from "./format.js";
import { chooseForm } from "./names.js";
import { KIND_NAMES } from "./palette.js";
import { KIND_TRUNCATED } from "./profile.js";
import { STATES } from "./waits.js";

/** @typedef {import("./frames.js").Frame} Frame */

/**
 * @param {Frame} frame
 * @returns {[string, string][]}
 */
function describeFrame(frame) {
	const { view, inverted } = frame.shape;
	const { after, before } = view;
	const { isTime } = after;
	/** @param {number} weight */
	const amount = (weight) =>
		`${formatWeight(weight, isTime)} (${formatShare(weight, after.weight)})`;
	const total = frame.total(after.weights);
	if (!before) {
		/** @type {[string, string][]} */
		const facts = [["Total", amount(total)]];
		if (!inverted) facts.push(["Self", amount(frame.own(after.selfWeights))]);
		after.states.listed.forEach((state, index) => {
			const part = frame.parts[index];
			if (part) facts.push([STATES[state].name, formatWeight(part, isTime)]);
		});
		return facts;
	}
	const recorded = frame.total(before.weights);
	const base = view.scale(recorded);
	const share = formatShare(recorded, before.weight);
	return [
		[
			view.scaled ? "Before, scaled" : "Before",
			`${formatWeight(base, view.scaled ? isTime : before.isTime)} (${share})`,
		],
		["After", amount(total)],
		["Change", `${formatDifference(base, total, isTime)} (${formatChange(base, total)})`],
	];
}

/** @param {Frame} frame */
function nameKind({ kind, name }) {
	return kind === KIND_TRUNCATED && name !== "[truncated]"
		? "Time without a stack"
		: KIND_NAMES[kind];
}

/** @param {Frame} frame */
export function showStatus(frame) {
	const status = byId("status", HTMLElement);
	// As page.css bounds it, in letters of a little over 7 pixels.
	const room = Math.max(0.45 * (status.clientWidth - 20), status.clientWidth - 580) / 7.3;
	const name = element("span", "name", chooseForm(frame.forms, room));
	name.title = frame.name;
	status.replaceChildren(
		name,
		...describeFrame(frame).map(([term, value]) =>
			element("span", "", element("span", "muted", `${term} `), value),
		),
		element("span", "muted", frame.parent ? nameKind(frame) : ""),
	);
}

/**
 * @param {Frame} frame
 * @param {MouseEvent} pointer
 */
export function showTooltip(frame, { clientX, clientY }) {
	const counts = frame.shape.view.selections.map(({ samples }) => frame.total(samples));
	const facts = describeFrame(frame);
	facts.push(["Samples", counts.reverse().map(formatCount).join(" → ")]);
	if (frame.parent) facts.push(["Kind", nameKind(frame)]);
	const list = facts.flatMap(([term, value]) => [
		element("dt", "", term),
		element("dd", "", value),
	]);

	const tooltip = byId("tooltip", HTMLElement);
	tooltip.replaceChildren(element("div", "name", frame.name), element("dl", "", ...list));
	tooltip.hidden = false;
	const { offsetWidth, offsetHeight } = tooltip;
	const fitsBelow = clientY + 18 + offsetHeight < innerHeight;
	tooltip.style.left = `${clamp(clientX + 12, 4, innerWidth - offsetWidth - 8)}px`;
	tooltip.style.top = `${fitsBelow ? clientY + 18 : Math.max(4, clientY - offsetHeight - 10)}px`;
}

export function hideTooltip() {
	byId("tooltip", HTMLElement).hidden = true;
}
