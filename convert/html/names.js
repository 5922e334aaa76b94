// names: shortens a name to fit a frame. In C++ and Rust, its end says the most.

const TOKENS = /operator(?:<=>|<<|>>|[<>]|->)|->|::|[<>(){}]|\w+|[^]/g;

/**
 * The parts between "::", without what is in angle brackets.
 * @param {string} name
 */
function scopesOf(name) {
	const scopes = [""];
	let [angles, others] = [0, 0];
	for (const [token] of name.matchAll(TOKENS)) {
		const hidden = angles > 0;
		angles += Number(token === "<") - Number(token === ">");
		others += Number("({".includes(token)) - Number(")}".includes(token));
		if (angles < 0) break;
		if (hidden) continue;
		if (token === "::" && !others) scopes.push("");
		else scopes[scopes.length - 1] += token === "<" ? "<…>" : token;
	}
	// A name that is all in brackets, such as Python's <module>, has nothing else to show.
	return angles || scopes.at(-1)?.startsWith("<") ? [name] : scopes;
}

/**
 * Leaves out template arguments, then outer scopes, and only then the end.
 * @param {string} name
 * @param {number} room in letters
 */
export function shortenName(name, room) {
	if (name.length <= room) return name;
	const scopes = scopesOf(name);
	let text = scopes.join("::");
	while (text.length > room && scopes.length > 1) {
		scopes.shift();
		text = `…${scopes.join("::")}`;
	}
	return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}
