# yaml-language-server: $schema=reconcile.schema.json
# A task has converged when every gate passes on exactly the code that is delivered.
gates:
{% for gate in gates %}
  - {name: {{ gate.name }}, run: {{ gate.run | quote }}}
{% else %}
  # - {name: test, run: make test}
{% endfor %}

# agent: claude
# limits: {iterations: 5, cost_usd: 10}
