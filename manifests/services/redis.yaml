images: [redis, valkey]
port: 6379
start: need redis-server Redis
run: exec redis-server --bind 127.0.0.1 --port "$PORT" --dir "$DATA" --save '' --appendonly no
env:
  REDIS_HOST: 127.0.0.1
  REDIS_PORT: $PORT
  REDIS_URL: redis://127.0.0.1:$PORT/0
