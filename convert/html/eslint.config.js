import js from "@eslint/js";

export default [
	js.configs.recommended,
	{
		rules: {
			"no-undef": "off", // tsc checks names, and knows the browser's
			"no-shadow": "error",
			"no-var": "error",
			"prefer-const": "error",
			eqeqeq: "error",
			"no-eval": "error",
			"no-restricted-properties": [
				"error",
				...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
					property,
					message: "Text from a recording must stay text.",
				})),
			],
		},
	},
];
