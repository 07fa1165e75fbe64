images: [mariadb, mysql]
port: 3306
understands: [MYSQL_DATABASE]
start: |
  need mariadbd MariaDB /usr/sbin /usr/libexec
  small='--innodb-log-file-size=4M --innodb-use-native-aio=0 --innodb-flush-log-at-trx-commit=0'
version: mariadbd --version
prepare: |
  (as_user mariadb-install-db --no-defaults --datadir="$DATA" --auth-root-authentication-method=normal --skip-test-db $small)
  echo "CREATE DATABASE \`$MYSQL_DATABASE\`;" | as_user mariadbd --no-defaults --datadir="$DATA" --bootstrap $small
# With no grant tables, it takes whichever user and password the tests bring.
run: >-
  until_stopped KILL mariadbd --no-defaults --datadir="$DATA" --tmpdir="$DATA" --bind-address=127.0.0.1 --port="$PORT" --socket=
  --pid-file="$DATA/pid" --skip-grant-tables --character-set-server=utf8mb4 $small
env:
  MYSQL_DATABASE: test
  MYSQL_HOST: 127.0.0.1
  MYSQL_PORT: $PORT
  MYSQL_TCP_PORT: $PORT
  DATABASE_URL: mysql://root@127.0.0.1:$PORT/$MYSQL_DATABASE
