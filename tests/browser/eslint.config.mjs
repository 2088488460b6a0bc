import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "max-len": ["error", 120],
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "prefer-const": ["error", { destructuring: "all" }],
      // Users' text must never be parsed as markup.
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) =>
        ({ property }))],
    },
  },
  { files: ["script/*.js"], languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } } },
  { files: ["*.mjs"], languageOptions: { globals: globals.node } },
];
