# yaml-language-server: $schema=reconcile.schema.json
# A task has converged when every gate passes on exactly the code that is delivered.
gates:
{% for gate in gates %}
  - name: {{ gate.name | quote }}
    run: {{ gate.run | quote }}
{% if gate.env %}
    env: {{ "{" }}{% for name in gate.env %}{{ name }}: '{{ gate.env[name] }}'{{ ", " if not loop.last }}{% endfor %}}
{% endif %}
{% if gate.needs %}
    needs: [{{ gate.needs | join(", ") }}]
{% endif %}
{% if gate.services %}
    services: [{{ gate.services | join(", ") }}]
{% endif %}
{% if gate.left_out %}
    inputs: ["**", {{ gate.left_out | map("quote") | join(", ") }}]
{% endif %}
{% else %}
  # - {name: test, run: make test}
{% endfor %}

{% if services %}
# Each run of a gate or an agent gets instances of its own, from the programs that are installed here.
services:
{% for service in services %}
  {{ service.uses }}:
    uses: {{ service.uses }}
{% for name in service.env %}
{% if loop.first %}
    env:
{% endif %}
      {{ name | quote }}: {{ service.env[name] | quote }}
{% endfor %}
{% endfor %}

{% endif %}
{% if tolerates %}
baseline: tolerate
{% elif is_new %}
# No agent starts while the gates fail on the base branch.
baseline: require

# Agents, gates and set-up can write only to the task's worktree and to package caches. To allow more:
# sandbox: {write: [~/.cache/tool]}

{% endif %}
# agent: claude
# limits: {iterations: 5, cost_usd: 10}
