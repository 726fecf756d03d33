import js from "@eslint/js";
import globals from "globals";

export default [
  // Fixtures and the demo app hold bugs on purpose.
  { ignores: ["target", "tests/fixtures", "tests/demo"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.mjs", "**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["engine/src/platform/web/capture/hooks/elements.cjs"], languageOptions: { globals: globals.browser } },
  {
    // Page scripts share one function's scope, which ESLint cannot see; tsc checks the names in it.
    files: ["**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: {
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      "prefer-const": "off",
    },
  },
];
