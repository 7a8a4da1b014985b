#!/bin/sh
# Starts or stops a temporary Gitea for docs/tutorial.md. It listens only on loopback.
# Usage: gitea.sh start FOLDER [PORT], or gitea.sh stop FOLDER
#
# Run `start` in a git repository. It creates the user `tutorial` and the repository `tutorial/bill`, adds that as the
# remote `origin`, and pushes `main`. It writes the user's password and token to FOLDER/password and FOLDER/token.
# `stop` deletes FOLDER and all of the server's data.
set -eu
action=${1:-} folder=${2:-} port=${3:-3000}
url=http://127.0.0.1:$port

fail() {
    echo "$1" >&2
    exit 1
}

# Waits until Gitea answers at this path. The log shows that the server on the port is ours, and not another program.
wait_for() {
    until grep -q 'Starting new Web server' "$folder/log" && curl --silent --fail --output /dev/null "$url$1"; do
        kill -0 "$pid" 2>/dev/null || fail "Gitea has exited: $(tail -n 3 "$folder/log")"
        sleep 0.2
    done
}

start() {
    program=$(command -v gitea) || fail "gitea is not on the PATH"
    mkdir -m 700 "$folder"
    data=$(mktemp -d)
    echo "$data" >"$folder/data"
    cat >"$data/app.ini" <<END
WORK_PATH = $data
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = $url/
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
END
    # From here on, "$@" is the command that runs Gitea. Gitea refuses to run as root, so root runs it as `nobody`.
    set -- "$program"
    if [ "$(id -u)" -eq 0 ]; then
        install "$program" "$data/gitea"
        chown -R 65534:65534 "$data"
        set -- setpriv --reuid=65534 --regid=65534 --clear-groups "$data/gitea"
    fi
    set -- env -i PATH="$PATH" HOME="$data" USER=gitea "$@" --config "$data/app.ini"

    # The log must exist before `wait_for` reads it.
    : >"$folder/log"
    (cd "$data" && exec "$@" web) </dev/null >"$folder/log" 2>&1 &
    pid=$!
    echo "$pid" >"$folder/pid"
    wait_for /api/v1/version

    password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
    echo "$password" >"$folder/password"
    token=$(cd "$data" && "$@" admin user create --username tutorial --email tutorial@example.com --password "$password" \
        --must-change-password=false --access-token --access-token-name atta --access-token-scopes all | grep -oE '[0-9a-f]{40}')
    echo "$token" >"$folder/token"
    curl --silent --show-error --fail --output /dev/null --header "Authorization: token $token" \
        --data name=bill --data default_branch=main "$url/api/v1/user/repos"
    git remote add origin "$url/tutorial/bill.git"
    pushed=$(git -c http.extraHeader="Authorization: token $token" push --quiet origin main 2>&1) || fail "$pushed"
    # Gitea processes a push in the background, and refuses pull requests until it has finished.
    wait_for /api/v1/repos/tutorial/bill/pulls
    echo "Gitea is running. The repository is $url/tutorial/bill"
}

stop() {
    [ -f "$folder/pid" ] || fail "$folder is not a folder that \`gitea.sh start\` created"
    pid=$(cat "$folder/pid") data=$(cat "$folder/data")
    # After a reboot, another program may have this process id.
    case $(ps -ww -o args= -p "$pid" || true) in
    *"$data/app.ini"*) kill -KILL "$pid" ;;
    esac
    rm -rf "$data" "$folder"
    echo "Gitea has stopped, and its data is deleted."
}

case $action:$folder in
start:?*) start ;;
stop:?*) stop ;;
*) fail "usage: gitea.sh start FOLDER [PORT], or gitea.sh stop FOLDER" ;;
esac
