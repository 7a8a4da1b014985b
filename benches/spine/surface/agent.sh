#!/bin/sh
# Gives each role's shortest valid result.
input=$(cat)
more='"output":{}'
case $ATTA_ROLE in
director) more='"output":{"decisions":[]}' ;;
artist)
    echo "$ATTA_RUN $ATTA_ROUND" >>work.txt
    seq -f 'Reading module %g.' 200 >&2
    more="\"learnings\":[\"First note of $ATTA_RUN\",\"Second note of $ATTA_RUN\"]"
    ;;
editor) more='"output":{"criteria":[{"number":1,"met":true,"note":"It is."}]}' ;;
integrator) more='"output":{"class":"B1"}' ;;
learner)
    sources=$(printf %s "$input" | grep -o -- '- c[0-9a-f]\{7\} ' | cut -c 3-10 | head -n 2 | sed 's/.*/"&"/' | paste -sd , -)
    more="\"output\":{\"proposals\":[{\"title\":\"Rule\",\"text\":\"Rule $ATTA_RUN.\",\"paths\":[\"src/**\"],\"sources\":[$sources]}]}"
    ;;
planner) printf '{"verdict":"fail","summary":"There is nothing to plan."}\n' && exit ;;
ticket-analyst) more='"output":{"is_bug":true,"evidence":[{"id":"T1","text":"It is wrong."}]}' ;;
code-investigator) more='"output":{"evidence":[{"id":"M1","text":"It is 1.","file":"src/part0/module_1.py","line":1}]}' ;;
hypothesis-builder) more='"output":{"hypotheses":[{"id":"H1","text":"The number."}]}' ;;
fix-planner) more='"output":{"diff":"-1\n+2","tests":["It is 2"]}' ;;
reporter) more='"output":{"claims":[{"text":"It is 1.","kind":"confirmed","evidence":["M1"]}],"comment":"It is 1."}' ;;
esac
printf '{"verdict":"done","summary":"The work of %s is done.",%s}\n' "$ATTA_ROLE" "$more"
