#!/bin/sh
# Creates each Secret in /run/atta/candidates, unless the namespace has one of that name.
for file in /run/atta/candidates/*; do
    status=$(api api/v1 secrets --output /dev/null --write-out '%{http_code}' \
        --header 'Content-Type: application/json' --data-binary "@$file")
    case $status in
    201) echo "created ${file##*/}" ;;
    409) echo "kept ${file##*/}" ;;
    *) echo "cannot create ${file##*/}: the API server answered $status" >&2 && exit 1 ;;
    esac
done
