agent: script
agents:
  script: {command: [sh, agent.sh]}
gates:
  - {name: test, run: sh run-tests.sh, report: out/junit.xml}
criteria: require
