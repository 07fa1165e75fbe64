# The files through which a change could pass the gates without being right. Globs from the project's root; one that
# matches a directory matches all below it. Each file in ecosystems/ adds to these lists, under `protected`.

# Editing or deleting one of these has the gates replayed without that edit. Adding one is welcome.
tests:
  - '**/{test,tests,Tests,e2e}/**'
  - '**/features/{step_definitions,steps,environment.py,support/*.rb}'
  - 'features/support'
  - '**/{test,tests}.*'
  - '**/test_*.*'
  - '**/*{_test,_tests,.test,.spec,.cy,.snap}.*'
  - '**/*_spec.{rb,lua,cr,js,ts,coffee,sh,vim}'
  - '**/*.{snap,bats,feature,t,golden,expected,approved}'
  - '**/*.{golden,expected,approved,verified}.*'
  - '**/*[_-]{golden,expected}.{txt,out,json,xml,html,csv,yaml,yml,md}'
  - '**/{golden,expected,golden[_-]*,expected[_-]*}.{txt,out,json,xml,html,csv,yaml,yml,md}'
  - '**/{cases,testcases,test_cases,test-cases}/**/*.{in,out,ans}'
  - '**/{test_data,test-data,test_fixtures,test-fixtures}/**'
  - '**/*{Test,Tests,Spec,IT}.{java,kt,scala,groovy,cs,fs,php,swift}'

# These are tests too, unless they lie in one of `source_folders`.
tests_outside_source:
  - '**/{spec,specs,snapshots,fixture,fixtures,golden,goldens,expected}/**'
source_folders:
  - '**/{src,lib,app,pkg,internal,Sources}/**/{spec,specs,snapshots,fixture,fixtures,golden,goldens,expected}/**'

# A runner takes these for tests, and not for helpers. It is reported if a new one has no test that ran.
suites: []

# A runner writes these when it finds none, and its test then passes. They are tests, and part of the change whoever made them.
snapshots:
  - '**/__snapshots__/*.*'
  - '**/snapshots/*.snap'
  - '**/*.*-snapshots/*.*'
  - '**/*.{js,mjs,cjs,ts}.snapshot'

# These are generated, copied from elsewhere or run by no test, so they get no mutants.
unmutated:
  - '**/{vendor,third_party,dist,generated,migrations}/**'
  - '{docs,doc,examples,example,benches,benchmark,benchmarks,scripts,fuzz}'
  - '**/*{.generated.*,.config.*,.bench.*}'

# These say what a gate's command does, so they are protected like tests.
recipes:
  - '**/{GNUmakefile,Makefile,makefile,justfile,Justfile,.justfile,Taskfile.yml,Taskfile.yaml}'
  - '**/*.mk'

# These steer a test runner, so adding one counts too.
runners:
  # Each of these would be read in place of a plain Makefile.
  - '{GNUmakefile,makefile}'

# These steer a linter, a formatter or a type checker. Adding one counts too.
linters:
  - '**/.pre-commit-config.yaml'

# These hold much else, such as dependencies, so only the parts that match count and are put back: dotted keys in
# JSON and TOML, where a table in a list goes by its `name`; sections in a `.cfg`; and lines in the others.
parts: {}

# Any change to these needs approval. From the top of the repository.
workflows:
  - '.{github,gitea,forgejo}/{workflows,actions}'
  - '{.gitlab-ci.yml,.gitlab/ci,.circleci,.buildkite,.woodpecker,.woodpecker.yml,.drone.yml,.travis.yml,.ci}'
  - '{Jenkinsfile,azure-pipelines.yml,bitbucket-pipelines.yml}'
