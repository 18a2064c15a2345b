import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv", "build"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { files: ["js/**"], ignores: ["js/model/**"], languageOptions: { globals: globals.browser } },
  {
    // The model knows neither the page nor ComfyUI, so Node can test it.
    files: ["js/model/**"],
    languageOptions: { globals: { Event: "readonly", EventTarget: "readonly" } },
    rules: { "no-restricted-imports": ["error", { patterns: ["../*"] }] },
  },
];
