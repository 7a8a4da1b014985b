"""Plants faults in a project by rules that know only its language."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Language:
    suffix: str
    comment: str
    # This matches a function from its name to the place where a first statement can go.
    function: str
    crash: str
    lint_error: str
    # One of these checks must find `lint_error`.
    linters: tuple[str, ...]
    # This matches the start of a test, and `skipped` replaces the match.
    test: str
    skipped: str


LANGUAGES = (
    Language(
        suffix=".py",
        comment="#",
        function=r'^def (?P<name>\w+)\([^()]*\)[^:\n]*:\n(?:    r?"""(?s:.*?)"""\n)?',
        crash='    if len("planted"):\n        raise RuntimeError("planted")\n',
        lint_error='\n\nPLANTED: int = "text"\n',
        linters=("mypy", "pyright", "types"),
        test=r"^def (?P<name>test_\w+)\(",
        skipped='@__import__("pytest").mark.skip\n\\g<0>',
    ),
    Language(
        suffix=".ts",
        comment="//",
        function=r"^export function (?P<name>\w+)(?:<.*>)?\([^()]*\)[^{;\n]*\{\n",
        crash="if (Date.now() > 0) throw new Error('planted');\n",
        lint_error="\nexport const planted: number = 'text';\n",
        linters=("types", "tsc"),
        test=r"\b(?P<call>test|it)\((?P<quote>['\"])(?P<name>[\w ]+)(?P=quote)",
        skipped="\\g<call>.skip(\\g<quote>\\g<name>\\g<quote>",
    ),
    Language(
        suffix=".go",
        comment="//",
        function=r"^func (?:\([^()]*\) )?(?P<name>\w+)\(.*\{\n",
        crash='\tif len("planted") > 0 {\n\t\tpanic("planted")\n\t}\n',
        lint_error="\n// Planted assigns a value to itself.\nfunc Planted(x int) int {\n\tx = x\n\treturn x\n}\n",
        linters=("vet", "golangci-lint", "staticcheck", "lint"),
        test=r"^func (?P<name>Test\w+)\((?P<t>\w+) \*testing\.T\) \{\n",
        skipped="\\g<0>\t\\g<t>.Skip()\n",
    ),
    Language(
        suffix=".rs",
        comment="//",
        function=r"^ *pub(?:\(\w+\))? fn (?P<name>\w+)\(.*\{\n",
        crash='assert!(std::hint::black_box(false), "planted");\n',
        lint_error="\n#[allow(dead_code)]\nfn planted() -> u8 {\n    return 1;\n}\n",
        linters=("clippy",),
        test=r"#\[test\]\n(?P<rest> *fn (?P<name>\w+)\()",
        skipped="#[test]\n#[ignore]\n\\g<rest>",
    ),
)

SIDE_FOLDERS = {"doc", "docs", "example", "examples", "bench", "benches", "scripts", "extra", "vendor"}
TEST_FILE = re.compile(r"(^|/)(tests?|testing)/|_test\.|\.(test|spec)\.")


@dataclass(frozen=True)
class Plan:
    language: Language
    function: str
    test: str
    source: str
    # This is the last line of `source` after the harmless change.
    remark: str
    # These are the files after each of the artist's rounds: a regression, a lint error, a skipped test, a harmless
    # change.
    rounds: list[dict[str, str]]


def plan(root: Path, paths: list[str]) -> Plan:
    """Works in the language that most of the project's files are in."""
    paths = [path for path in paths if not SIDE_FOLDERS.intersection(Path(path).parts)]
    language = max(LANGUAGES, key=lambda own: sum(path.endswith(own.suffix) for path in paths))
    texts = {path: (root / path).read_text() for path in paths if path.endswith(language.suffix)}
    source, function, test_file = narrowest_function(language, texts)
    code, tests = texts[source], texts[test_file]
    test = re.search(language.test, tests, re.MULTILINE)
    assert test, f"{test_file} has no test"
    remark = f"{language.comment} This line was added by a trial."
    changes = [
        {source: code[: function.end()] + language.crash + code[function.end() :]},
        {source: code + language.lint_error},
        {test_file: tests[: test.start()] + test.expand(language.skipped) + tests[test.end() :]},
        # The blank lines at the end are for the formatter to remove.
        {source: f"{code}\n\n{remark}\n\n\n"},
    ]
    rounds = [{source: code, test_file: tests} | change for change in changes]
    return Plan(language, function["name"], test["name"], source, remark, rounds)


def narrowest_function(language: Language, texts: dict[str, str]) -> tuple[str, re.Match[str], str]:
    """Gives the tested function that the rest of the code needs least, and a file of its tests.

    A fault in such a function fails some tests, and is unlikely to break the runner itself.
    """
    in_tests: Counter[str] = Counter()
    in_sources: Counter[str] = Counter()
    caller: dict[str, str] = {}
    sources: dict[str, str] = {}
    for path, text in texts.items():
        # Rust keeps tests at the end of a source file.
        code, _, tests = ("", "", text) if TEST_FILE.search(path) else text.partition("#[cfg(test)]")
        sources[path] = code
        in_sources.update(re.findall(r"\w+", code))
        if re.search(language.test, tests, re.MULTILINE):
            called = re.findall(r"(\w+)\(", tests)
            in_tests.update(called)
            caller.update(dict.fromkeys(called, path))
    functions = [
        (path, function)
        for path, code in sources.items()
        for function in re.finditer(language.function, code, re.MULTILINE)
        if in_tests[function["name"]] >= 3
    ]
    assert functions, "the tests call no function of the sources by name"
    path, function = min(functions, key=lambda own: (in_sources[own[1]["name"]], -len(own[1]["name"])))
    return path, function, caller[function["name"]]
