#!/bin/sh
# The tests' agent. It records its input, then runs ROLE-ROUND.sh, ROLE.sh or a plain reply.
set -eu
here=${0%/*}
cat >"$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json"
echo "$ATTA_ROLE-$ATTA_ROUND" >>"$here/calls"

# say VERDICT [MORE_FIELDS]
say() {
    printf '{"verdict":"%s","summary":"%s says %s in round %s"%s}\n' "$1" "$ATTA_ROLE" "$1" "$ATTA_ROUND" "${2:+,$2}"
}

finding() {
    say "done" "\"findings\":[{\"severity\":\"high\",\"text\":\"$1\",\"file\":\"work.txt\",\"line\":1}]"
}

# hold NAME: writes the process id to NAME.pid, and waits until the test releases it.
hold() {
    echo $$ >"$here/$1.$$" && mv "$here/$1.$$" "$here/$1.pid"
    until [ -e "$here/$1.go" ]; do sleep 0.05; done
}

# Prints the first word of the task's title.
name() {
    sed -n 's/.*"task":{"title":"\([A-Za-z]*\).*/\1/p' "$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json"
}

# Prints a verdict of "met" for each criterion that the schema asks about.
verdicts() {
    grep -o '"number":{"const":[0-9]*' "$here/input-$ATTA_RUN-$ATTA_ROLE-$ATTA_ROUND.json" |
        sed 's/.*:\(.*\)/{"number":\1,"met":true,"note":"seen"}/' | paste -sd , -
}

plain() {
    case $ATTA_ROLE in
    director) say "done" '"output":{"decisions":[]}' ;;
    test-case-author)
        name=$(name)
        if [ -e shop.sh ]; then
            echo ". ./shop.sh; test \"\$$name\" = 1" >"tests/test_$name.sh"
        else
            printf 'import shop\n\ndef test_it():\n    assert getattr(shop, "%s", 0) == 1\n' "$name" >"tests/test_$name.py"
        fi
        say "done" '"output":{"decisions":[]}'
        ;;
    implementer)
        if [ -e shop.sh ]; then
            echo "$(name)=1 # round $ATTA_ROUND" >>shop.sh
        else
            echo "$(name) = 1 # round $ATTA_ROUND" >>shop.py
        fi
        say "done"
        ;;
    artist) echo "round $ATTA_ROUND" >>work.txt && say "done" ;;
    editor | code-reviewer | pr-reviewer) say "done" "\"output\":{\"criteria\":[$(verdicts)]}" ;;
    *) say "done" ;;
    esac
}

for script in "$here/$ATTA_ROLE-$ATTA_ROUND.sh" "$here/$ATTA_ROLE.sh"; do
    if [ -e "$script" ]; then
        # shellcheck source=/dev/null
        . "$script"
        exit
    fi
done
plain
