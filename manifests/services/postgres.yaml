images: [postgres, postgresql]
port: 5432
understands: [POSTGRES_USER, POSTGRES_DB]
start: need postgres PostgreSQL /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin
version: postgres --version
prepare: |
  (as_user initdb -D "$DATA" -U "$POSTGRES_USER" -A trust -E UTF8 --locale=C --wal-segsize=1 --no-sync)
  if [ "$POSTGRES_DB" != postgres ]; then
      echo "CREATE DATABASE \"$POSTGRES_DB\"" | as_user postgres --single -F -D "$DATA" -c exit_on_error=on postgres
  fi
# QUIT ends it at once, and unlike KILL frees its shared memory.
run: >-
  until_stopped QUIT postgres -D "$DATA" -h 127.0.0.1 -p "$PORT" -k '' -F
  -c synchronous_commit=off -c full_page_writes=off -c dynamic_shared_memory_type=mmap
# This is the line that pg_ctl waits for.
ready: grep -q '^ready' "$DATA/postmaster.pid"
env:
  POSTGRES_USER: postgres
  POSTGRES_DB: postgres
  POSTGRES_HOST: 127.0.0.1
  POSTGRES_PORT: $PORT
  PGHOST: 127.0.0.1
  PGPORT: $PORT
  PGUSER: $POSTGRES_USER
  PGDATABASE: $POSTGRES_DB
  DATABASE_URL: postgresql://$POSTGRES_USER@127.0.0.1:$PORT/$POSTGRES_DB
