// hot_lines: the lines of one function with their weights, and its source if the page has that.

import { shareBar, showWeight } from "./columns.js";
import { element, longList } from "./dom.js";
import { byLine, rank } from "./ranking.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {{file: number, line: number, own: number, total: number}} HotLine its line is 0 if unknown
 */

const LINES_AT_FIRST = 6;
/** As in convert/html_source.c. */
const CONTEXT_LINES = 3;

/**
 * @param {Selection} selection
 * @param {number} name
 * @returns {HotLine[]}
 */
function listHotLines({ profile, weights, states }, name) {
	const { own, total } = rank(profile, byLine(profile, name), weights, states);
	const { file, line } = profile.sites;
	return [...total.keys()]
		.filter((site) => total[site])
		.map((site) => ({ file: file[site], line: line[site], own: own[site], total: total[site] }))
		.sort((a, b) => b.total - a.total || b.own - a.own || a.line - b.line);
}

/**
 * @param {HotLine | undefined} hot
 * @param {Selection} selection
 */
function lineWeights(hot, { weight: whole, isTime }) {
	return [hot?.own, hot?.total].map((weight) =>
		weight
			? element(
					"span",
					"amount",
					showWeight("muted", weight, isTime),
					shareBar(weight, whole),
				)
			: element("span", "amount"),
	);
}

/**
 * @param {HotLine} hot
 * @param {Selection} selection
 */
function hotLineRow(hot, selection) {
	const { sourceFiles, sources } = selection.profile;
	const place = hot.line ? `${sourceFiles[hot.file]}:${hot.line}` : "line not known";
	const text = (hot.line && sources?.[hot.file]?.lines[hot.line]?.trim()) || "";
	const where = element(
		"span",
		"code",
		element("span", "place", place),
		element("span", "muted", text),
	);
	where.title = `${place} ${text}`;
	return element("li", "line", ...lineWeights(hot, selection), where);
}

/**
 * The sampled lines of one file in their order, with some around each.
 * @param {HotLine[]} lines
 * @param {Selection} selection
 */
function listSource(lines, selection) {
	const { sourceFiles, sources } = selection.profile;
	const source = sources?.[lines[0].file];
	if (!source) return [];
	const hot = new Map(lines.map((each) => [each.line, each]));
	/** @type {Set<number>} */
	const near = new Set();
	for (const { line } of lines)
		for (let at = line - CONTEXT_LINES; at <= line + CONTEXT_LINES; at++)
			if (at in source.lines) near.add(at);
	const rows = [...near]
		.sort((a, b) => a - b)
		.map((line, index) => {
			const text = element(
				"span",
				"code",
				element("span", "number muted", String(line)),
				source.lines[line],
			);
			const row = element("li", "line", ...lineWeights(hot.get(line), selection), text);
			row.classList.toggle("sampled", hot.has(line));
			row.classList.toggle("after-gap", index > 0 && !near.has(line - 1));
			return row;
		});
	const name = sourceFiles[lines[0].file];
	const heading = source.problem
		? element("h3", "warning", `${name} ${source.problem}`)
		: element("h3", "", name);
	return [element("section", "source", heading, element("ul", "", ...rows))];
}

/**
 * @param {import("./selection.js").View} view
 * @param {number} name
 */
export function describeLines({ after, before }, name) {
	const lines = listHotLines(after, name);
	const known = lines.filter(({ line }) => line);
	const titles = ["Self", "Total", before ? "Hot lines, after" : "Hot lines"];
	const list = known.length
		? [
				element("h3", "line", ...titles.map((title) => element("span", "", title))),
				longList(lines, LINES_AT_FIRST, (hot) => hotLineRow(hot, after)),
			]
		: [
				element("h3", "", titles[2]),
				element(
					"p",
					"muted",
					lines.length
						? "None are known. They need debug information, and --no-inline leaves them out."
						: "None",
				),
			];
	const section = element("section", "", ...list);
	section.id = "hot-lines";
	if (known.length && !after.profile.sources)
		section.append(element("p", "muted", "to-html --source adds their text."));
	const files = [...new Set(known.map(({ file }) => file))];
	return [
		section,
		...files.flatMap((file) =>
			listSource(
				known.filter((hot) => hot.file === file),
				after,
			),
		),
	];
}
