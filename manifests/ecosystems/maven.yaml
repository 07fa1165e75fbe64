signs: [pom.xml]
gates:
  - {name: maven, run: '{{ "./mvnw" if has("mvnw") else "mvn" }} --batch-mode test'}

manifests: [pom.xml]
tools:
  - signs: [pom.xml, mvn]
    caches: [{home: .m2, path: repository}, {home: .m2, path: wrapper}]

results:
  programs: [mvn, mvnw, mvnd]
  banner: ' T E S T S'
  reports: ['**/{surefire,failsafe}-reports/TEST-*.xml']
  error: '^\[ERROR\] (.*)'
  not_loaded: '^\[ERROR\] Failed to execute goal .* on project (.+?): Compilation failure'
  select: {MAVEN_OPTS: '-Dtest={{ classes | join(",") }} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false'}

protected:
  suites: ['**/*{Test,Tests}.{java,kt}']
  runners: ['**/{junit-platform.properties,testng.xml,.mvn/maven.config,.mvn/jvm.config}']
  linters: ['**/{checkstyle*.xml,spotbugs*.xml,pmd*.xml}']
  parts:
    pom.xml:
      tests: '(?i)skip|<exclude|<include>|<groups>|testFailureIgnore'
      lints: '(?i)(checkstyle|pmd|spotbugs|spotless)\.|<skip>|failOn(Violation|Error|Warning)|-Werror|-Xlint'
