# The files through which a change could pass the gates without being right. Globs from the project's root; one that
# matches a directory matches all below it.

# Editing or deleting one of these has the gates replayed without that edit. Adding one is welcome.
tests:
  - '**/{test,tests,Tests,__tests__,spec,specs,e2e,cypress,features,testdata,__snapshots__,__mocks__,snapshots}/**'
  - '**/{test,tests}.*'
  - '**/test_*.*'
  - '**/*{_test,_tests,_spec,.test,.spec,.cy,.snap}.*'
  - '**/*.{snap,bats,feature,t}'
  - '**/*{Test,Tests,Spec,IT}.{java,kt,scala,groovy,cs,fs,php,swift}'
  - '**/{GNUmakefile,Makefile,makefile,justfile,Justfile,.justfile,Rakefile,Taskfile.yml,Taskfile.yaml}'
  - '**/*.mk'

# These steer a test runner, so adding one counts too.
runners:
  - '**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,tox.ini,noxfile.py,sitecustomize.py,.coveragerc}'
  - '**/{jest,vitest,playwright,cypress,ava,wdio,karma}.{config,conf,workspace,setup}.*'
  - '**/{.mocharc*,.nycrc*,.c8rc*,bunfig.toml,.npmrc}'
  - '**/{.rspec,phpunit.xml,phpunit.xml.dist,junit-platform.properties,testng.xml,CTestCustom.cmake,*.runsettings}'
  - '**/{.cargo/config,.cargo/config.toml,.config/nextest.toml}'
  # Each of these would be read in place of a plain Makefile.
  - '{GNUmakefile,makefile}'

# These hold much else, such as dependencies, so only the parts that match count: keys of a JSON file, and sections
# or lines of the others.
parts:
  package.json: '^(jest|mocha|ava|vitest|nyc|c8|scripts)$'
  composer.json: '^scripts$'
  pyproject.toml: '^\[tool\.(pytest|coverage|tox)'
  setup.cfg: '^\[(tool:pytest|coverage|tox)'
  Cargo.toml: '^\[\[test\]\]|^(autotests|test|doctest|harness|default-members)\s*='
  pom.xml: '(?i)skip|<exclude|testFailureIgnore'
  build.gradle: '\b(ignoreFailures|enabled|onlyIf|exclude(Tests|Tags)\w*)\b'
  build.gradle.kts: '\b(ignoreFailures|enabled|onlyIf|exclude(Tests|Tags)\w*)\b'

# Any change to these needs approval. From the top of the repository.
workflows:
  - '.{github,gitea,forgejo}/{workflows,actions}'
  - '{.gitlab-ci.yml,.gitlab/ci,.circleci,.buildkite,.woodpecker,.woodpecker.yml,.drone.yml,.travis.yml,.ci}'
  - '{Jenkinsfile,azure-pipelines.yml,bitbucket-pipelines.yml}'
