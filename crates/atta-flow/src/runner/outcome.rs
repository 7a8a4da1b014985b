//! Distinguishes a test whose body failed from a test that failed outside its body. Each marker is searched for only
//! where the runner writes it, because a test's own message can contain any text.

use super::Outcome;
use super::name::SCRIPT;
use super::xml::Element;

atta_text::patterns! {
    flags "m";
    PYTEST_ERROR = r"\A(collection failure\z|internal error\z|failed on (setup|teardown) with |test (setup|teardown) failure\z)";
    /// These are the frames of pytest's long and short tracebacks, and of Python's own.
    PYTHON_FRAME = r#"^(?:>? +(?:async )?def |(?:async )?def |[^ \n]+\.py:[0-9]+: in |  File ".*", line [0-9]+, in )([[:word:]]+)"#;
    PYTHON_HOOK = r"\A(asyncSetUp|asyncTearDown|(setUp|tearDown)(Class|Module)?)( \(.*\))?\z";
    MOCHA_HOOK = r#"\A("(before|after) (each|all)" hook(\z|: | for "| in ")|Uncaught error outside test suite\z)"#;
    JEST_HOOK = concat!(
        r"^    at _callCircusHook \(|",
        r#"\A(Error: )?thrown: "Exceeded timeout of .* for a hook|\AError: Failing test passed even though"#,
    );
    VITEST_HOOK = r"\A(Hook timed out in [0-9]+ms\.|Expect test to fail\z)";
    /// Bats lists the calls from innermost to outermost. The outermost call ends with the closing bracket.
    BATS_HOOK = r"\A\((?:from function .*,\n )*from function `(setup|teardown)(_file|_suite)?' in .*\)$";
    JAVA_FRAME = r"^[ \t]+at (?:[^ /(\n]*/)*([^ (\n]+)\.([^.(\n]*[^.( \n])\(";
    JAVA_HOOK = concat!(
        r"\A(invoke(Before|After)(Each|All)(Methods|Callbacks)|invokeBeforeTestExecutionCallbacks|",
        r"instantiateTestClass|invokeTestClassConstructor|createTest|resolveParameters?)\z",
    );
}

/// One `<failure>` or `<error>`, with the attributes of its test case.
struct Failure<'a> {
    name: &'a str,
    class: &'a str,
    file: &'a str,
    is_error: bool,
    kind: &'a str,
    message: &'a str,
    text: &'a str,
}

pub fn of(case: &Element) -> Outcome {
    let skipped = case.child("skipped");
    // Node runs a test that is marked as "todo", and does not count its failure.
    if skipped.is_some_and(|skipped| skipped.attribute("type") == "todo") {
        return Outcome::Skipped;
    }
    // The first failure decides, because a clean-up hook often also fails after a failed body.
    let Some(failure) = case.children.iter().find(|child| ["failure", "error"].contains(&child.tag())) else {
        return match case.attribute("status") {
            "failed" | "fail" | "failure" | "errored" | "error" => Outcome::Failed,
            "disabled" | "skipped" | "notrun" => Outcome::Skipped,
            _ if skipped.is_some() => Outcome::Skipped,
            _ => Outcome::Passed,
        };
    };
    let failure = Failure {
        name: case.attribute("name"),
        class: case.attribute("classname"),
        file: case.attribute("file"),
        is_error: failure.tag() == "error",
        kind: failure.attribute("type"),
        message: failure.attribute("message"),
        text: failure.text.trim(),
    };
    let outside_body = [python, jest, vitest, mocha, node, bats, nextest, go, java];
    if outside_body.iter().any(|sign| sign(&failure)) { Outcome::Unloaded } else { Outcome::Failed }
}

fn python(failure: &Failure) -> bool {
    let in_hook = || PYTHON_FRAME.captures(failure.text).is_some_and(|outermost| PYTHON_HOOK.is_match(&outermost[1]));
    (failure.is_error && (PYTEST_ERROR.is_match(failure.message) || PYTHON_HOOK.is_match(failure.name)))
        || failure.class == "unittest.loader._FailedTest"
        // The body of a test that was expected to fail has passed.
        || failure.message.starts_with("[XPASS(strict)]")
        || (failure.name.starts_with("test") && in_hook())
}

fn jest(failure: &Failure) -> bool {
    failure.class == "Test suite failed to run"
        || failure.name.ends_with("Test execution failure: could be caused by test hooks like 'afterAll'.")
        || (failure.is_error && failure.text.starts_with("● Test suite failed to run"))
        || JEST_HOOK.is_match(failure.text)
}

/// Vitest reports a file that did not load as a test with the file's name. A title that merely ends like a file name
/// contains spaces.
fn vitest(failure: &Failure) -> bool {
    let is_file = failure.name == failure.class && SCRIPT.is_match(failure.name);
    (is_file && (!failure.name.contains(' ') || failure.name.contains(".test.") || failure.name.contains(".spec.")))
        || VITEST_HOOK.is_match(failure.message)
}

fn mocha(failure: &Failure) -> bool {
    MOCHA_HOOK.is_match(failure.name) || MOCHA_HOOK.is_match(failure.class)
}

fn node(failure: &Failure) -> bool {
    let is_file = SCRIPT.is_match(failure.name) && failure.file.ends_with(&format!("/{}", failure.name));
    let in_describe = failure.text.contains("at SuiteContext.") && !failure.text.contains("at TestContext.");
    failure.class == "test"
        && (["hookFailed", "cancelledByParent", "parentAlreadyFinished"].contains(&failure.kind)
            || (failure.message == "test failed" && failure.text.contains("exitCode: "))
            || (failure.kind == "testTimeoutFailure" && SCRIPT.is_match(failure.name) && failure.name.starts_with('/'))
            || is_file
            || in_describe)
}

fn bats(failure: &Failure) -> bool {
    BATS_HOOK.is_match(failure.text) || ["setup_file failed", "bats-gather-tests"].contains(&failure.name)
}

fn nextest(failure: &Failure) -> bool {
    failure.kind == "execution failure" || failure.class.starts_with("@setup-script:")
}

/// A parent test that failed because of its subtest failed in its body, because the body ran the subtest.
fn go(failure: &Failure) -> bool {
    // gotestsum reports each failure of a whole package, such as a failed build, under this name.
    let is_package = failure.name == "TestMain" && !failure.text.starts_with("=== RUN");
    // A parallel test was still paused when its package crashed.
    let never_resumed = failure.text.lines().last().is_some_and(|line| line.starts_with("=== PAUSE "));
    (failure.message == "Failed" && (is_package || never_resumed))
        || ["[build failed]", "[setup failed]"].contains(&failure.name)
}

fn java(failure: &Failure) -> bool {
    let own_stack = failure.text.split("\nCaused by: ").next().and_then(|text| text.split("\tSuppressed: ").next());
    let frames: Vec<(&str, &str)> =
        (JAVA_FRAME.captures_iter(own_stack.unwrap_or_default())).map(|frame| frame.extract().1.into()).collect();
    if failure.name == "initializationError" {
        return true;
    }
    let Some(&(outermost_class, outermost_method)) = frames.last() else { return false };
    // For a failure of the whole class, Surefire uses the class's name or no name. Gradle uses special names.
    if ["", failure.class, "executionError", "classMethod"].contains(&failure.name) {
        return true;
    }
    let method = failure.name.split(['(', '[', '{']).next().unwrap_or_default();
    if frames.iter().any(|frame| frame.1 == method && !frame.0.starts_with("org.junit.")) {
        return false;
    }
    let junit = || frames.iter().filter(|frame| frame.0.starts_with("org.junit."));
    if junit().any(|frame| frame.1 == "invokeExplosively" || frame.0.contains(".descriptor.")) {
        // JUnit 4 calls a hook directly from these classes, and calls a body through other statements.
        let mut callers = frames.windows(2).filter(|pair| pair[0].1 == "invokeExplosively").map(|pair| pair[1].0);
        return junit().any(|frame| JAVA_HOOK.is_match(frame.1))
            || callers.any(|class| class.ends_with(".RunBefores") || class.ends_with(".RunAfters"));
    }
    // Surefire 2 trims the stack to the test's class, so the last frame is the method that JUnit called. That does not
    // work for a display name, which is not a method name, or for a lambda, which may run on another thread.
    let is_method = method.chars().all(|c| c.is_alphanumeric() || c == '_');
    outermost_class == failure.class && is_method && !outermost_method.starts_with("lambda$")
}
