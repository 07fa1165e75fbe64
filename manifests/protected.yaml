# The files through which a change could pass the gates without being right. Globs from the project's root; one that
# matches a directory matches all below it.

# Editing or deleting one of these has the gates replayed without that edit. Adding one is welcome.
tests:
  - '**/{test,tests,Tests,__tests__,e2e,cypress,testdata,__snapshots__,__mocks__,__fixtures__}/**'
  - '**/features/{step_definitions,steps,environment.py,support/*.rb}'
  - 'features/support'
  - '**/{test,tests}.*'
  - '**/test_*.*'
  - '**/*{_test,_tests,.test,.spec,.cy,.snap}.*'
  - '**/*_spec.{rb,lua,cr,js,ts,coffee,sh,vim}'
  - '**/*.{snap,bats,feature,t}'
  - '**/*{Test,Tests,Spec,IT}.{java,kt,scala,groovy,cs,fs,php,swift}'

# These are tests too, unless they lie in one of `source_folders`.
tests_outside_source:
  - '**/{spec,specs,snapshots}/**'
source_folders:
  - '**/{src,lib,app,pkg,internal,Sources}/**/{spec,specs,snapshots}/**'

# A runner takes these for tests, and not for helpers. It is reported if a new one has no test that ran.
suites:
  - '**/{test_*,*_test}.{py,go,rb}'
  - '**/*.{test,spec}.{js,jsx,cjs,mjs,ts,tsx,cts,mts}'
  - '**/*_spec.rb'
  - '**/*{Test,Tests}.{java,kt}'

# These are generated, copied from elsewhere or run by no test, so they get no mutants.
unmutated:
  - '**/{vendor,third_party,node_modules,dist,generated,migrations}/**'
  - '{docs,doc,examples,example,benches,benchmark,benchmarks,scripts,fuzz}'
  - '**/*{.min.js,.d.ts,.d.mts,.d.cts,.test-d.ts,_pb2.py,_pb2_grpc.py,.pb.go,_gen.go,.generated.*,.config.*,.bench.*}'
  - '**/{build.rs,setup.py,manage.py}'

# These say what a gate's command does, so they are protected like tests.
recipes:
  - '**/{GNUmakefile,Makefile,makefile,justfile,Justfile,.justfile,Rakefile,Taskfile.yml,Taskfile.yaml}'
  - '**/*.mk'

# These steer a test runner, so adding one counts too.
runners:
  - '**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,tox.toml,noxfile.py,.coveragerc}'
  - '**/{sitecustomize.py,usercustomize.py}'
  - '**/{jest,vite,vitest,playwright,cypress,ava,wdio,karma,web-test-runner}.{config,conf,workspace,setup}.*'
  - '**/{jest,vite,vitest,playwright}.*.config.*'
  - '**/{.mocharc*,.nycrc*,.c8rc*,.taprc,jasmine.json,setupTests.*,node.config.json,bunfig.toml,.npmrc}'
  - '**/{.rspec,phpunit.xml,phpunit.xml.dist,junit-platform.properties,testng.xml,CTestCustom.cmake,*.runsettings}'
  - '**/{.cargo/config,.cargo/config.toml,.config/nextest.toml,.mvn/maven.config,.mvn/jvm.config}'
  # Each of these would be read in place of a plain Makefile.
  - '{GNUmakefile,makefile}'

# These steer a linter, a formatter or a type checker. Adding one counts too.
linters:
  - '**/{ruff.toml,.ruff.toml,.flake8,.pylintrc,pylintrc,pylintrc.toml,.isort.cfg,.bandit,.pydocstyle,.style.yapf}'
  - '**/{mypy.ini,.mypy.ini,pyrightconfig.json,ty.toml,pyrefly.toml,tox.ini,tox.toml,noxfile.py}'
  - '**/{.eslintrc*,.eslintignore,eslint.config.*,eslint-suppressions.json,.oxlintrc*,biome.json,biome.jsonc}'
  - '**/{.prettierrc*,.prettierignore,prettier.config.*,.stylelintrc*,.stylelintignore,stylelint.config.*}'
  - '**/{tsconfig.json,tsconfig.*.json,jsconfig.json,.flowconfig,.jshintrc,tslint.json,.npmrc}'
  - '**/{clippy.toml,.clippy.toml,rustfmt.toml,.rustfmt.toml,deny.toml,.cargo/config,.cargo/config.toml}'
  - '**/{.golangci.*,staticcheck.conf,revive.toml,.revive.toml}'
  - '**/{.rubocop*.yml,.standard.yml,phpstan*.neon*,psalm.xml*,phpcs.xml*,.php-cs-fixer*.php,.credo.exs}'
  - '**/{checkstyle*.xml,spotbugs*.xml,pmd*.xml,detekt*.yml,.scalafmt.conf,.swiftlint.yml,analysis_options.yaml}'
  - '**/{.clang-tidy,.clang-format,.shellcheckrc,.yamllint*,.markdownlint*,.hadolint.yaml,.editorconfig}'
  - '**/.pre-commit-config.yaml'

# These hold much else, such as dependencies, so only the parts that match count and are put back: dotted keys in
# JSON and TOML, where a table in a list goes by its `name`; sections in a `.cfg`; and lines in the others.
parts:
  package.json:
    tests: '^(jest|mocha|ava|vitest|tap|nyc|c8|scripts\..*)$'
    lints: '^(eslintConfig|eslintIgnore|prettier|stylelint|standard|xo)$'
  deno.json:
    tests: '^(test|exclude|tasks\..*)$'
    lints: '^(lint|fmt|exclude|compilerOptions)$'
  composer.json:
    tests: '^scripts\.'
    lints: '^extra\.phpstan$'
  pyproject.toml:
    tests: '^tool\.(pytest|coverage|tox|poe|pdm\.scripts|hatch\.envs\.[^.]+\.scripts)$'
    lints: '^tool\.(ruff|mypy|(based)?pyright|ty|pyrefly|pylint|flake8|black|isort|bandit|pydocstyle|codespell)$'
  setup.cfg:
    tests: '^(tool:pytest|coverage|tox|testenv)'
    lints: '^(flake8|mypy|pylint|pycodestyle|pep8|pydocstyle|isort|tool:isort|codespell)'
  Cargo.toml:
    tests: '^(test|package\.autotests|(lib|(bin|example|bench)\.[^.]+)\.(test|doctest|harness)|workspace\.default-members|profile\.test)$'
    lints: '^(workspace\.)?lints$'
  pom.xml:
    tests: '(?i)skip|<exclude|<include>|<groups>|testFailureIgnore'
    lints: '(?i)(checkstyle|pmd|spotbugs|spotless)\.|<skip>|failOn(Violation|Error|Warning)|-Werror|-Xlint'
  build.gradle: &gradle
    tests: '\b(ignoreFailures|enabled|onlyIf|(exclude|include)(Tests|Tags)\w*)\b'
    lints: '\b(ignoreFailures|enabled|onlyIf|maxWarnings|abortOnError|\w*[wW]arningsAsErrors|Werror|Xlint)\b'
  build.gradle.kts: *gradle

# Any change to these needs approval. From the top of the repository.
workflows:
  - '.{github,gitea,forgejo}/{workflows,actions}'
  - '{.gitlab-ci.yml,.gitlab/ci,.circleci,.buildkite,.woodpecker,.woodpecker.yml,.drone.yml,.travis.yml,.ci}'
  - '{Jenkinsfile,azure-pipelines.yml,bitbucket-pipelines.yml}'
