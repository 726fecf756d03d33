import js from "@eslint/js";
import globals from "globals";

export default [
  // Fixtures and the demo app hold bugs on purpose.
  { ignores: ["target", "tests/fixtures", "tests/demo"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  {
    // Page scripts share one scope, in which tsc checks that every name is defined.
    files: ["**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
