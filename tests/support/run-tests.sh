#!/bin/sh
# A test runner that starts at once. Each tests/test_*.sh is one test, which passes if its exit status is 0.
status=0
{
    echo '<testsuite>'
    for file in tests/test_*.sh; do
        name=${file#tests/} failure=
        sh "$file" >&2 || failure='<failure/>' status=1
        echo "<testcase classname='tests.${name%.sh}' name='test_it'>$failure</testcase>"
    done
    echo '</testsuite>'
} >report.xml
exit $status
