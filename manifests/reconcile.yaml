# The built-in layer. A project's and a task's reconcile.yaml go over it, key by key.
phases:
  implement: {role: implement, timeout: 30m}
  check: {role: check, needs: [implement], timeout: 15m, until: verified}
  finish: {role: finish, needs: [check], timeout: 15m}
  create-pr: {action: deliver, needs: [finish]}
limits: {iterations: 5, debug: 1, debug_timeout: 20m, feedback: 3, retries: 8, wait: 12h, max_file_mb: 20, max_new_files: 2000}
watch: {debounce: 300ms, resync: 5m, poll: 30s, lease: 10m}
backoff: {initial: 2s, max: 5m}
keep_archived: 30d
worktree_dir: ../trellis-worktrees
context_injection: {max_file_bytes: 32768, max_artifact_bytes: 65536, max_total_bytes: 131072}
