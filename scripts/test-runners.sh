#!/bin/sh
# Puts the test runners and the package managers that the tests use into TOOLS/runners. It needs no root.
# A runner that cannot be installed is left out, and its test says that it was skipped.
set -eu
runners=$1/runners
mkdir -p "$runners"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# pinned FOLDER INSTALLER PACKAGE...: fills the folder, unless it holds these packages already.
pinned() {
    folder=$runners/$1 installer=$2
    shift 2
    [ "$(cat "$folder/pinned" 2>/dev/null)" != "$*" ] || return 0
    rm -rf "$folder"
    if "$installer" "$folder" "$@" >/dev/null; then
        echo "$*" >"$folder/pinned"
    else
        echo "$* could not be installed" >&2
    fi
}

from_pypi() {
    prefix=$1 && shift
    python3 -m venv "$prefix" && "$prefix/bin/pip" install --quiet --disable-pip-version-check "$@"
}

from_npm() {
    prefix=$1 && shift
    npm install --prefix "$prefix" --silent --ignore-scripts --no-audit --no-fund --save-exact "$@"
}

from_conda() {
    prefix=$1 && shift
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
}

# The lists are private, and the empty status makes apt name each dependency, installed or not.
apt_get() {
    apt-get -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o Dir::State::status=/dev/null \
        -o "APT::Sandbox::User=$(id -un)" "$@"
}

# Unpacks the packages and the Java libraries that they need. Debian's release fixes their versions.
from_debian() (
    prefix=$1 && shift
    mkdir -p "$prefix" "$work/lists/partial" "$work/cache" "$work/debs" && cd "$work/debs" && apt_get -qq update &&
        apt_get --simulate --no-install-recommends install "$@" >plan &&
        { printf '%s\n' "$@" && sed -n 's/^Inst \(lib[^ ]*-java\) .*/\1/p' plan; } | sort -u >names || exit 1
    # shellcheck disable=SC2046 # Each line is the name of one package.
    apt_get -qq download $(cat names) && find . -name '*.deb' -print0 | xargs -0 -I {} dpkg -x {} "$prefix"
)

pinned npm from_npm vitest@4.1.12 jest@30.5.2 jest-junit@17.0.0 mocha@11.8.0 mocha-junit-reporter@2.2.1 bats@1.13.0 \
    pnpm@10.34.11 &
pinned debian from_debian gotestsum junit4 junit5 libsurefire-java libmaven-compiler-plugin-java &
pinned python from_pypi pytest==9.0.2 pytest-xdist==3.9.0 pytest-rerunfailures==16.7
pinned uv from_pypi uv==0.14.0
pinned yarn from_npm yarn@1.22.22
pinned yarn-berry from_npm @yarnpkg/cli-dist@4.19.0
pinned conda from_conda go-nocgo=1.26.3 nodejs=24.16.0 cargo-nextest=0.9.132
pinned node-20 from_conda nodejs=20.20.2
wait
