agent: script
agents:
  script: {command: [sh, agent.sh]}
gates:
  - {name: syntax, run: sh -n total.sh, inputs: [total.sh]}
  - {name: test, run: sh test.sh, needs: [syntax]}
