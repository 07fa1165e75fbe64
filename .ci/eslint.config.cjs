const js = require("@eslint/js");

module.exports = [
  js.configs.recommended,
  { languageOptions: { sourceType: "module" } },
  // tsc checks the names in these, with Node's own types.
  { files: ["**/*.cjs"], languageOptions: { sourceType: "commonjs" }, rules: { "no-undef": "off" } },
];
