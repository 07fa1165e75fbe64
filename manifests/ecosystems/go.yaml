signs: [go.mod]
gates:
  # The checks of `go test` are the surest ones. More are for projects that ask for them.
  - {name: go-vet, ci: '^go vet\b.*', run: '{{ found[0] }}'}
  - {name: go-test, run: go test ./...}

manifests: [go.mod, go.sum]
# Go replays a package's last pass, whatever became of the programs that its tests start. It never does so under another
# GODEBUG, which also holds where a command replaces GOFLAGS.
reruns:
  env: {GODEBUG: '$0,trellisrun=$RANDOM'}

tools:
  - signs: [go.mod, go]
    without_caches: {GOCACHE: ./.trellis/.runtime/build/go}
    caches:
      - {variable: GOCACHE, home: CACHE/go-build, is_of_builds: true}
      - {variable: GOPATH, home: go, path: pkg}
      - {variable: GOMODCACHE, home: go/pkg/mod}
      - {variable: GOLANGCI_LINT_CACHE, home: CACHE/golangci-lint}
      - {variable: STATICCHECK_CACHE, home: CACHE/staticcheck}

protected:
  tests: ['**/testdata/**']
  suites: ['**/{test_*,*_test}.go']
  unmutated: ['**/*{.pb.go,_gen.go}']
  linters: ['**/{.golangci.*,staticcheck.conf,revive.toml,.revive.toml}']
