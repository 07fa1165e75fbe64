signs: [build.gradle, build.gradle.kts, settings.gradle, settings.gradle.kts]
gates:
  # A task that is up to date or cached runs no test, and a daemon would outlive the sandbox.
  - {name: gradle, run: '{{ "./gradlew" if has("gradlew") else "gradle" }} --no-daemon --no-build-cache --console=plain cleanTest test'}

manifests: [build.gradle, build.gradle.kts, libs.versions.toml]
rebuilt: [.gradle]
tools:
  - signs: [gradlew, gradle]
    caches:
      - {variable: GRADLE_USER_HOME, home: .gradle, path: caches}
      - {variable: GRADLE_USER_HOME, home: .gradle, path: wrapper}
      - {variable: GRADLE_USER_HOME, home: .gradle, path: native}
      - {variable: GRADLE_USER_HOME, home: .gradle, path: daemon}
      - {variable: GRADLE_USER_HOME, home: .gradle, path: notifications}
      - {variable: GRADLE_USER_HOME, home: .gradle, path: workers}
      - {variable: GRADLE_USER_HOME, home: .gradle, path: .tmp}

# A test task is up to date as long as its results are there, and the build cache would bring them back.
reruns:
  env: {GRADLE_OPTS: '$0 -Dorg.gradle.caching=false'}
  remove: ['**/build/test-results/*/binary/**']

results:
  programs: [gradle, gradlew]
  reports: ['**/build/test-results/**/TEST-*.xml']
  error: '^(e: .*|.*: error: .*)'
  not_loaded: "^Execution failed for task '(.*:compile\\w*)'"

protected:
  linters: ['**/detekt*.yml']
  parts:
    build.gradle: &gradle
      tests: '\b(ignoreFailures|enabled|onlyIf|(exclude|include)(Tests|Tags)\w*)\b'
      lints: '\b(ignoreFailures|enabled|onlyIf|maxWarnings|abortOnError|\w*[wW]arningsAsErrors|Werror|Xlint)\b'
    build.gradle.kts: *gradle
