# Settings for tasks, journals and hooks. The controller's are in reconcile.yaml.

max_journal_lines: 2000

# Commands to run after `trellis task create`, `start`, `finish` or `archive`, with TASK_JSON_PATH set.
# hooks:
#   after_create:
#     - ./scripts/open-ticket.sh

# In a monorepo, specs live in spec/<package>/<layer>/.
# packages:
#   api:
#     path: packages/api
# default_package: api

# session:
#   first_reply_notice: false
#   spec_scope: active_task
