const js = require("@eslint/js");

module.exports = [
  { ignores: ["manifests/ui/vendor"] },
  js.configs.recommended,
  { languageOptions: { sourceType: "module" } },
  // tsc checks the names in these, with the browser's types and Node's.
  { files: ["manifests/ui/*.js"], rules: { "no-undef": "off" } },
  { files: ["**/*.cjs"], languageOptions: { sourceType: "commonjs" }, rules: { "no-undef": "off" } },
];
