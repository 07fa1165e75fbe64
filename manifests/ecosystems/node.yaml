signs: [package.json]
# Each installs what the lock file says and, if that no longer fits, what package.json says.
setup:
  - when: facts.installs and facts.manager == "pnpm"
    run: '{{ "pnpm install --frozen-lockfile || " if facts.is_locked }}CI=true pnpm install --no-frozen-lockfile --no-lockfile'
  - when: facts.installs and facts.manager == "yarn"
    run: yarn install {{ "--no-immutable" if facts.is_modern_yarn else "--pure-lockfile" }}
  - {when: facts.installs and facts.manager == "bun", run: bun install --no-save}
  - when: facts.installs and facts.manager == "npm"
    run: '{{ "npm ci || npm install --no-save" if facts.is_locked else "npm install --no-package-lock" }}'
# The gates that only check come from the scripts and from CI. Without CI set, some runners wait for changes.
gates:
  # Turborepo's own cache would replay a log in place of a run, and its strict mode hides our variables.
  - name: test
    when: facts.fans_out and has("turbo.json")
    run: '{{ facts.bin }}turbo run test --force --env-mode=loose --cache-dir=.turbo/cache'
    each_package: '{{ facts.bin }}turbo run test --force --env-mode=loose --cache-dir=.turbo/cache --filter={{ package.name | word }}'
    env: &ci {CI: 'true'}
  - name: test
    when: facts.fans_out and not has("turbo.json")
    run: >-
      {{ "pnpm --recursive run test" if facts.manager == "pnpm"
      else "bun run --filter '*' test" if facts.manager == "bun"
      else "yarn workspaces foreach --all run test" if facts.is_modern_yarn
      else "npm run test --workspaces --if-present" }}
    each_package: cd {{ package.folder | word }} && {{ facts.manager }} run test
    env: *ci
  - {name: test, when: facts.has_test and not facts.fans_out, run: '{{ facts.manager }} run {{ facts.test }}', env: *ci}
  - {name: test, when: facts.manager == "bun" and not facts.has_test and not facts.fans_out, run: bun test}
  - {name: e2e, when: facts.has_browser_tests, run: '{{ facts.bin }}playwright test'}

manifests: [package.json, package-lock.json, npm-shrinkwrap.json, pnpm-lock.yaml, pnpm-workspace.yaml, yarn.lock, bun.lock,
  bun.lockb, deno.json, deno.lock, .npmrc]
dependencies: [node_modules, .yarn, .pnp.cjs, .pnp.loader.mjs]
rebuilt: [node_modules/.cache, node_modules/.tmp, .vite, .vite-temp, .vitest, .eslintcache, .turbo, .nx, .parcel-cache, .nyc_output]
reruns:
  env: {TURBO_FORCE: 'true', NX_SKIP_NX_CACHE: 'true'}

tools:
  - signs: [package.json, npm, npx]
    caches: [{variable: npm_config_cache, home: .npm}]
  - signs: [pnpm-lock.yaml, pnpm]
    # To become the version that a project pins, it would write among the globally installed programs.
    env:
      pnpm_config_global_dir: node_modules/.cache/pnpm/global
      # Through a hard link, a write to the worktree's packages would spoil the store.
      pnpm_config_package_import_method: clone-or-copy
    caches:
      - {variable: PNPM_HOME, home: .local/share/pnpm, mac: Library/pnpm, path: store}
      - {variable: XDG_DATA_HOME, home: .local/share, path: pnpm/store}
      - {variable: PNPM_HOME, home: .local/share/pnpm, mac: Library/pnpm, path: .tools}
      - {home: CACHE/pnpm}
      - &corepack {variable: COREPACK_HOME, home: XDG/node/corepack}
  - signs: [yarn.lock, yarn]
    caches: [{variable: YARN_CACHE_FOLDER, home: CACHE/yarn}, {variable: YARN_GLOBAL_FOLDER, home: .yarn/berry}, *corepack]
  - signs: [bun.lock, bun.lockb, bun]
    caches: [{variable: BUN_INSTALL_CACHE_DIR, home: .bun/install/cache}]

protected:
  tests: ['**/{__tests__,cypress,__snapshots__,__mocks__,__fixtures__}/**']
  suites: ['**/*.{test,spec}.{js,jsx,cjs,mjs,ts,tsx,cts,mts}']
  unmutated: ['**/node_modules/**', '**/*{.min.js,.d.ts,.d.mts,.d.cts,.test-d.ts}']
  runners:
    - '**/{jest,vite,vitest,playwright,cypress,ava,wdio,karma,web-test-runner}.{config,conf,workspace,setup}.*'
    - '**/{jest,vite,vitest,playwright}.*.config.*'
    - '**/{.mocharc*,.nycrc*,.c8rc*,.taprc,jasmine.json,setupTests.*,node.config.json,bunfig.toml,.npmrc,turbo.json}'
  linters:
    - '**/{.eslintrc*,.eslintignore,eslint.config.*,eslint-suppressions.json,.oxlintrc*,biome.json,biome.jsonc}'
    - '**/{.prettierrc*,.prettierignore,prettier.config.*,.stylelintrc*,.stylelintignore,stylelint.config.*}'
    - '**/{tsconfig.json,tsconfig.*.json,jsconfig.json,.flowconfig,.jshintrc,tslint.json,.npmrc}'
  parts:
    package.json:
      tests: '^(jest|mocha|ava|vitest|tap|nyc|c8|scripts\..*)$'
      lints: '^(eslintConfig|eslintIgnore|prettier|stylelint|standard|xo)$'
    deno.json:
      tests: '^(test|exclude|tasks\..*)$'
      lints: '^(lint|fmt|exclude|compilerOptions)$'
