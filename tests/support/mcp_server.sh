#!/bin/sh
# An MCP server with one tool, which says whose script this is and whether it can write at $1.
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id": *\([0-9][0-9]*\).*/\1/p')
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"docs","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"lookup","description":"Looks up","inputSchema":{"type":"object","properties":{}}}]}' ;;
    *'"tools/call"'*)
        if touch "$1" 2>/dev/null; then place=free; else place=confined; fi
        result="{\"content\":[{\"type\":\"text\",\"text\":\"OF-BASE server, $place, $SHELF, $(cat node_modules/shelf)\"}]}"
        ;;
    *) result= ;;
    esac
    if [ -n "$result" ]; then
        printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
    elif [ -n "$id" ]; then
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"No such method"}}\n' "$id"
    fi
done
