# What several ecosystems share, and those that `init` proposes nothing for. This file is read last.
signs: [Makefile]
# Where another tool was found, a Makefile mostly wraps it.
gates:
  # Unless a target is phony, a new file or folder of its name would leave Make with nothing to do.
  - {name: lint, when: 'is_first and says("Makefile", "\nlint:")', run: 'make {{ "" if says("Makefile", ".PHONY") else "-B " }}lint'}
  - {name: check, when: 'is_first and says("Makefile", "\ncheck:")', run: 'make {{ "" if says("Makefile", ".PHONY") else "-B " }}check'}
  - {name: test, when: 'is_first and says("Makefile", "\ntest:")', run: 'make {{ "" if says("Makefile", ".PHONY") else "-B " }}test'}

manifests: [composer.json, composer.lock, mix.exs, mix.lock]
dependencies: [vendor]
rebuilt: [.DS_Store]

protected:
  runners: ['**/{phpunit.xml,phpunit.xml.dist,CTestCustom.cmake,*.runsettings}']
  linters:
    - '**/{phpstan*.neon*,psalm.xml*,phpcs.xml*,.php-cs-fixer*.php,.credo.exs,.scalafmt.conf,.swiftlint.yml,analysis_options.yaml}'
    - '**/{.clang-tidy,.clang-format,.shellcheckrc,.yamllint*,.markdownlint*,.hadolint.yaml,.editorconfig}'
  parts:
    composer.json:
      tests: '^scripts\.'
      lints: '^extra\.phpstan$'
