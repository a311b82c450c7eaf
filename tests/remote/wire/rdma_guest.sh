#!/usr/bin/env bash
# Runs inside scripts/rdma-guest. Usage: rdma_guest.sh BUILD-FOLDER
set -euo pipefail
build=$1
host=rdma://192.0.2.1

"$build/testbin/wire_over_rdma" "$host"

export KERF_NO_TLS=1
KERF_KEY=$("$build/bin/kerf" keygen alice --keys "$TMPDIR/keys")
export KERF_KEY
"$build/bin/kerf" serve --listen "$host:7450" --keys "$TMPDIR/keys" --no-tls --device soft \
    --allow-unconfined 2>"$TMPDIR/log" &
trap 'kill $!; cat "$TMPDIR/log"' EXIT
timeout 60 bash -c "until grep -q listening '$TMPDIR/log'; do sleep 0.1; done"

"$build/examples/client_square" "$host:7450"
"$build/bin/kerf" run --device "$host:7450" --stats -- "$build/examples/vector_add"
