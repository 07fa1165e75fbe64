signs: [Cargo.toml]
gates:
  - {name: cargo-fmt, ci: '^cargo fmt\b.*--check.*', run: '{{ found[0] }}'}
  - {name: cargo-clippy, ci: '^cargo clippy\b.*', run: '{{ found[0] }}'}
  - {name: cargo-fmt, when: has("rustfmt.toml") or has(".rustfmt.toml"), run: cargo fmt --check}
  - name: cargo-test
    when: facts.uses_nextest
    run: cargo nextest run{{ " --workspace" if facts.is_workspace }}{{ " --no-fail-fast" if tolerates }}
    each_package: cargo nextest run --no-tests=pass -p {{ package.name | word }}{{ " --no-fail-fast" if tolerates }}
  - {name: doc-tests, when: facts.uses_nextest, ci: '^cargo test\b.*--doc.*', run: '{{ found[0] }}'}
  - name: cargo-test
    when: not facts.uses_nextest
    run: cargo test{{ " --workspace" if facts.is_workspace }}{{ " --no-fail-fast" if tolerates }}
    each_package: cargo test -p {{ package.name | word }}{{ " --no-fail-fast" if tolerates }}

manifests: [Cargo.toml, Cargo.lock]
# With no committed Cargo.lock, it would update its index first.
offline: {CARGO_NET_OFFLINE: 'true'}
tools:
  - signs: [Cargo.toml, cargo]
    caches:
      - {variable: CARGO_HOME, home: .cargo, path: registry}
      - {variable: CARGO_HOME, home: .cargo, path: git}
      # These locks keep two tasks from unpacking one crate at once.
      - {variable: CARGO_HOME, home: .cargo, path: .package-cache, is_file: true}
      - {variable: CARGO_HOME, home: .cargo, path: .package-cache-mutate, is_file: true}

protected:
  unmutated: ['**/build.rs']
  runners: ['**/{.cargo/config,.cargo/config.toml,.config/nextest.toml}']
  linters: ['**/{clippy.toml,.clippy.toml,rustfmt.toml,.rustfmt.toml,deny.toml,.cargo/config,.cargo/config.toml}']
  parts:
    Cargo.toml:
      tests: '^(test|package\.autotests|(lib|(bin|example|bench)\.[^.]+)\.(test|doctest|harness)|workspace\.default-members|profile\.test)$'
      lints: '^(workspace\.)?lints$'
