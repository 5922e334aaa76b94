// patterns: POSIX extended regular expressions, read as glibc reads those of --focus and --hide.

/** @type {Map<string, string>} */
const LETTER_CLASSES = new Map([
	["alnum", "0-9A-Za-z"],
	["alpha", "A-Za-z"],
	["blank", " \\t"],
	["cntrl", "\\0-\\x1f\\x7f"],
	["digit", "0-9"],
	["graph", "!-~"],
	["lower", "a-z"],
	["print", " -~"],
	["punct", "!-/:-@\\[-`{-~"],
	["space", "\\t-\\r "],
	["upper", "A-Z"],
	["xdigit", "0-9A-Fa-f"],
]);

/** @type {Map<string, string>} */
const ANCHORS = new Map([
	["^", "^"],
	["$", "$"],
	["\\`", "^"],
	["\\'", "$"],
	["\\<", "\\b(?=\\w)"],
	["\\>", "\\b(?<=\\w)"],
	["\\b", "\\b"],
	["\\B", "\\B"],
]);

const PATTERN_TOKENS = /\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\{\d*,?\d*\}|\\?[^]/gu;

/**
 * A pattern for exactly this text, for the page and for the flags.
 * @param {string} text
 */
export function escapePattern(text) {
	return text.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&");
}

/**
 * In brackets, a backslash is a letter, and so is a "]" that comes first.
 * @param {string} token
 * @throws {SyntaxError}
 */
function translateBrackets(token) {
	if (/^\[\^?\]$/.test(token)) throw new SyntaxError("unmatched [");
	const inner = token.slice(1, -1).replace(/\[:(\w+):\]|[\\[\]]/g, (letter, name) => {
		const letters = name ? LETTER_CLASSES.get(name) : `\\${letter}`;
		if (!letters) throw new SyntaxError("unknown class");
		return letters;
	});
	return `[${inner}]`;
}

/**
 * @param {string} token
 * @throws {SyntaxError}
 */
function translateAtom(token) {
	if (["[", "{", "\\"].includes(token)) throw new SyntaxError(`unmatched ${token}`);
	if (token[0] === "[") return translateBrackets(token);
	if (/^(\.|\\[wWsS1-9])$/.test(token)) return token;
	return escapePattern(token[0] === "\\" ? token.slice(1) : token);
}

/**
 * @param {string} pattern
 * @throws {SyntaxError}
 */
export function compilePattern(pattern) {
	let source = "";
	/** Where in `source` the part starts that a repetition would repeat; -1 if there is none. */
	let atom = -1;
	/** @type {number[]} */
	const groups = [];
	for (const [token] of pattern.matchAll(PATTERN_TOKENS)) {
		if (/^([*+?]|\{.*\})$/.test(token)) {
			if (atom < 0 || token === "{}") throw new SyntaxError("nothing to repeat");
			// Repetitions pile up, as in "libstdc++", and are never lazy.
			source = `${source.slice(0, atom)}(?:${source.slice(atom)})${token.replace("{,", "{0,")}`;
		} else if (token === "(" || token === "|" || ANCHORS.has(token)) {
			if (token === "(") groups.push(source.length);
			source += ANCHORS.get(token) ?? token;
			atom = -1;
		} else if (token === ")" && groups.length) {
			atom = groups.pop() ?? -1;
			source += token;
		} else {
			atom = source.length;
			source += translateAtom(token);
		}
	}
	return new RegExp(source, "s");
}
