# Each task gets a git worktree, which holds only what is committed. This is what else its gates need.
worktree_dir: ../trellis-worktrees

copy:
{% for path in copy %}
  - {{ path }}
{% endfor %}

post_create:
{% for command in post_create %}
  - {{ command | quote }}
{% else %}
  # - npm ci
{% endfor %}
