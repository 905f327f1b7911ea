#!/usr/bin/env bash
# Starts or stops Redis (Celery's broker) and PostgreSQL (Dagster's storage), with their data in DIR.
#   deploy/services.sh start DIR     also writes DIR/env, for `sitesig run`, `ui` and `worker`
#   deploy/services.sh stop DIR
# They listen on loopback, unless BIND is this machine's address on a private network.
set -euo pipefail
[[ $# == 2 && $1 =~ ^(start|stop)$ ]] || { echo "Usage: $0 start|stop DIR" >&2; exit 2; }
: "${BIND:=127.0.0.1}" "${REDIS_PORT:=6390}" "${POSTGRES_PORT:=5440}"

# Debian keeps PostgreSQL's server programs off the path.
for programs in /usr/lib/postgresql/*/bin; do PATH="$programs:$PATH"; done
for program in redis-server pg_ctl; do
  command -v $program >/dev/null || { echo "No $program. Install redis-server and postgresql." >&2; exit 1; }
done

mkdir -p "$2"
cd "$2"
umask 077
as_owner=()
[[ $EUID == 0 ]] && as_owner=(runuser -u postgres --) # PostgreSQL refuses to run as root

if [[ $1 == stop ]]; then
  setting() { sed -n "s/^$1 //p" redis.conf; }
  REDISCLI_AUTH=$(<password) redis-cli -h "$(setting bind)" -p "$(setting port)" shutdown || true
  "${as_owner[@]}" pg_ctl --silent -D postgres/data -m fast stop
  exit
fi

[[ -f password ]] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >password
password=$(<password)
if [[ ! -d postgres/data ]]; then
  mkdir -p postgres
  cp password postgres/
  [[ $EUID == 0 ]] && chown -R postgres postgres
  "${as_owner[@]}" initdb -D postgres/data -U sitesig -E UTF8 -A scram-sha-256 --pwfile postgres/password >/dev/null
  echo "host all sitesig all scram-sha-256" >>postgres/data/pg_hba.conf
fi
"${as_owner[@]}" pg_ctl --silent -D postgres/data -l postgres/log -o "-h $BIND -p $POSTGRES_PORT -k ''" start

cat >redis.conf <<END
bind $BIND
port $REDIS_PORT
requirepass $password
appendonly yes
daemonize yes
pidfile redis.pid
logfile redis.log
END
redis-server ./redis.conf

cat >env <<END
export SITESIG_BROKER_URL=redis://:$password@$BIND:$REDIS_PORT/0
export SITESIG_POSTGRES_URL=postgresql://sitesig:$password@$BIND:$POSTGRES_PORT/postgres
END
echo "Redis and PostgreSQL listen on $BIND. On each machine: source $PWD/env"
