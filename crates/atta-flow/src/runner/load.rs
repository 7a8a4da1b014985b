//! Reads a failed command's output to find out whether its tests failed to load. A test can throw any error, so an
//! error counts only where a runner reports a load failure.

use regex::Regex;

use super::output::{self, SUMMARY, before_first};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadFailure {
    /// A file does not parse.
    Syntax,
    /// An import, an export or a symbol does not exist, or something else prevented the tests from starting.
    Missing,
}

atta_text::patterns! {
    flags "m";
    /// The text after this line is the output of test bodies.
    PYTEST_FAILURES = r"^=+ FAILURES =+$";
    /// Each of these lines starts a runner's message about a file that did not load.
    LOAD_ERROR_START = concat!(
        r"^(_+ )?ERROR collecting |^ImportError while loading conftest |^ImportError: Failed to import test module|",
        r"^  ● Test suite failed to run$|^ FAIL  .* \[ .* \]$|^ Exception during run: |",
        r"^not ok [0-9]+ (bats-gather-tests|setup_file failed|setup_suite)$|^An error occurred while loading ",
    );
    LOAD_ERROR_END = r"^(_+ .* _+|=+ .* =+|={70}|-{70})$|^  ● |^(FAIL|PASS|Test Suites:) |^⎯+\[|^(not )?ok [0-9]+ ";
    DOES_NOT_PARSE = concat!(
        r"(SyntaxError|IndentationError|TabError):|syntax error|TS1[01][0-9][0-9]:|Transform failed|PARSE_ERROR|",
        r"Parse failure|Failed to parse source",
    );
    /// Node also throws a `SyntaxError` for these errors, although the file parses.
    PARSES = r"does not provide an export|Named export .* not found|at JSON\.parse ";
    NO_TEST_RAN = concat!(
        r"^(=+ )?no tests ran in |^_+ ERROR at setup of |^No tests found, exiting|^No test files found, exiting|",
        r"^Error: No test files found|^error: no tests to run|^NO TESTS RAN$",
    );
    GO_BUILD = r"^FAIL\t[^ \n]+ \[(build|setup) failed\]$";
    GO_SYNTAX = r"^[^ \n]+\.go:[0-9]+:[0-9]+: (syntax error|expected |missing ','|illegal |.* not terminated)";
    JAVA_BUILD = r"^\[ERROR\] COMPILATION ERROR|^> Compilation (failed|error)";
    JAVA_SYNTAX = r"\.java:.*( expected$|illegal start of|reached end of file while parsing|unclosed |not a statement)";
    /// A test can also run a compiler or a script, so these errors count only if no runner printed its summary.
    COMPILER = concat!(
        r"^error: could not compile |(^|[ :])error TS[0-9]+: |^(PHP )?Parse error: |\((LoadError|SyntaxError)\)$|",
        r"^[^ \n]+: (line )?[0-9]+: [Ss]yntax error|^[^ \n]+:[0-9]+:[0-9]+: (fatal )?error: |: undefined reference to ",
    );
    COMPILER_SYNTAX = concat!(
        r"(^|: )error: (expected|unexpected|unknown start|mismatched closing|this file contains an unclosed)|",
        r"^error(\[E[0-9]+\])?: unterminated|error TS1[01][0-9][0-9]: |Parse error: |[Ss]yntax ?[Ee]rror",
    );
    /// An uncaught error starts in the first column. Node's TAP output turns it into a comment.
    NODE_SYNTAX = concat!(
        r"^(# )?SyntaxError( \[[A-Z_]+\])?: .*\n(# )? +at (.*\.)?",
        r"(wrapSafe|compileSourceTextModule|internalCompileFunction|compileFunction|moduleStrategy|parseTypeScript) ",
    );
    NODE_MISSING = concat!(
        r"^(# )?(Error( \[ERR_MODULE_NOT_FOUND\])?: Cannot find (module|package) |",
        r"SyntaxError: (The requested module .* does not provide an export|Named export .* not found))",
    );
    NODE_FILE_FAILED = r"^  (error: )?'test failed'$";
    /// Python reports a file that does not parse with a stack frame that has no function name.
    PYTHON_SYNTAX = r#"^  File "[^<\n].*", line [0-9]+\n(    .*\n)*(SyntaxError|IndentationError|TabError): "#;
    PYTHON_MISSING = r#", in <module>\n(    .*\n)*(ImportError|ModuleNotFoundError): "#;
    PYTHON_TEST_FRAME = r#"^  File ".*", line [0-9]+, in test"#;
}

/// Returns the reason why some tests did not load, or `None` if only test bodies failed.
pub fn load_failure(output: &str) -> Option<LoadFailure> {
    let found: Vec<LoadFailure> = output::streams(output).values().flat_map(|stream| failures(stream)).collect();
    found.iter().find(|failure| **failure == LoadFailure::Syntax).or(found.first()).copied()
}

fn failures(whole: &str) -> Vec<LoadFailure> {
    let output = before_first(&PYTEST_FAILURES, whole);
    let kind = |syntax: bool| if syntax { LoadFailure::Syntax } else { LoadFailure::Missing };
    let build = |failed: &Regex, syntax: &Regex| failed.is_match(output).then(|| kind(syntax.is_match(output)));
    let crash = |syntax: &Regex, missing: &Regex| {
        (syntax.is_match(output) || missing.is_match(output)).then(|| kind(syntax.is_match(output)))
    };
    let messages = LOAD_ERROR_START.split(output).skip(1).map(|rest| before_first(&LOAD_ERROR_END, rest));
    let mut found: Vec<LoadFailure> =
        messages.map(|message| kind(DOES_NOT_PARSE.is_match(message) && !PARSES.is_match(message))).collect();
    found.extend(build(&GO_BUILD, &GO_SYNTAX));
    found.extend(build(&JAVA_BUILD, &JAVA_SYNTAX));
    let no_runner_ended =
        !SUMMARY.is_match(whole) && !whole.contains("\n--- FAIL: ") && !whole.starts_with("--- FAIL: ");
    if no_runner_ended || NODE_FILE_FAILED.is_match(output) {
        found.extend(crash(&NODE_SYNTAX, &NODE_MISSING));
    }
    if no_runner_ended && !PYTHON_TEST_FRAME.is_match(output) {
        found.extend(crash(&PYTHON_SYNTAX, &PYTHON_MISSING));
        found.extend(build(&COMPILER, &COMPILER_SYNTAX));
    }
    if output.len() == whole.len() && NO_TEST_RAN.is_match(output) {
        found.push(LoadFailure::Missing);
    }
    found
}
