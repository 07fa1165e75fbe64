# This project's linters. `.ci/run` installs them and runs `trellis verify`.
gates:
  - {name: fmt, run: cargo fmt --check}
  - {name: clippy, run: cargo clippy --locked --all-targets --all-features -- -D warnings, timeout: 30m}
  - {name: ruff, run: ruff check --no-cache tests manifests/python benches examples/notes}
  - name: mypy
    run: mypy --strict --cache-dir /dev/null manifests/python/*.py && mypy --strict --cache-dir /dev/null manifests/python/pytest/*.py benches/scoreboard benches/commits.py
  - {name: rubocop, run: rubocop --cache false --lint manifests/ruby}
  - name: shellcheck
    run: shellcheck .ci/run .ci/macos .ci/pack install.sh manifests/*/*.sh tests/real/*.sh examples/*/*.sh examples/ci/pre-push && shellcheck -s sh tests/real/agent-env/*.sh
  - {name: actionlint, run: actionlint examples/ci/github-actions.yml .github/workflows/*.yml}
  - name: eslint
    run: NODE_PATH="$(dirname "$(command -v eslint)")/.." eslint -c .ci/eslint.config.cjs manifests/init/plugin.js manifests/node manifests/ui tests/real/descriptions.cjs
  - name: tsc-page
    run: tsc --noEmit --allowJs --checkJs --strict --target es2024 --module preserve --lib es2024,dom,dom.iterable manifests/ui/*.js
  - name: tsc
    run: >-
      tsc --noEmit --allowJs --checkJs --strict --skipLibCheck --target es2022 --module preserve --types node
      --typeRoots "$(dirname "$(command -v tsc)")/../@types" manifests/init/plugin.js manifests/node/*.cjs
