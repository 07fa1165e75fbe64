signs: [Gemfile, .rspec]
# Gems that the machine lacks go into the worktree, since the sandbox closes the system's folder.
setup:
  - {when: has("Gemfile"), run: 'bundle check || { bundle config set --local path vendor/bundle && bundle install; }'}
gates:
  - {name: rubocop, when: has("Gemfile"), ci: '^bundle exec (rubocop|standardrb)\b.*', run: '{{ found[0] }}'}
  - name: rspec
    when: has(".rspec") or has("spec/spec_helper.rb") or says("Gemfile", "rspec")
    run: '{{ "bundle exec " if has("Gemfile") }}rspec'
  - name: rake-test
    when: has("Gemfile") and has("test") and has("Rakefile")
    run: '{{ "bin/rails" if has("bin/rails") else "bundle exec rake" }} test'

manifests: [Gemfile, Gemfile.lock]
dependencies: [.bundle]
tools:
  - signs: [Gemfile, bundle]
    caches: [{variable: BUNDLE_USER_CACHE, home: .bundle/cache}]
  # It does not start without its cache, even with `--cache false`. The usual one also leads to a server outside the sandbox.
  - signs: [Gemfile, .rubocop.yml, rubocop, standardrb]
    env: {RUBOCOP_CACHE_ROOT: TMP/rubocop}

protected:
  suites: ['**/{test_*,*_test,*_spec}.rb']
  recipes: ['**/Rakefile']
  runners: ['**/{.rspec,.rspec-local}']
  linters: ['**/{.rubocop*.yml,.standard.yml}']
