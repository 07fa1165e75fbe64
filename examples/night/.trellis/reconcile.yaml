agent: script
agents:
  script: {command: [sh, agent.sh]}
gates:
  - {name: syntax, run: sh -n total.sh, inputs: [total.sh]}
  - {name: test, run: sh run-tests.sh, needs: [syntax], report: out/junit.xml}
quick: true
backoff: {initial: 0s}
limits: {iterations: 2, debug: 0}
