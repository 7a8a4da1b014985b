#!/bin/sh
# Takes a backup and keeps the newest ones, or restores the newest. Usage: backup.sh take FOLDER KEEP | restore FOLDER
set -eu
folder=$2

newest_first() {
    find "$folder" -maxdepth 1 -name '*.backup' | sort -r
}

case $1 in
take)
    # A job that was killed has left its unfinished file.
    rm -f "$folder"/.tmp*
    atta backup "$folder/$(date -u +%Y%m%dT%H%M%SZ).backup"
    newest_first | tail -n "+$(($3 + 1))" | while IFS= read -r old; do rm -- "$old"; done
    ;;
restore)
    file=$(newest_first | head -n 1)
    atta restore "${file:?there is no backup}" --force
    ;;
esac
