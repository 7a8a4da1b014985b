use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;

const CODE: &str = r####"//! Prices.
#![allow(unused)]
use std::{fmt, io};

/* #[cfg(test)] /* nested */ mod no { */
const TEXT: &str = r##"#[cfg(test)] mod no { "# "##;
static LIMIT: Limit = Limit { yen: 1 }.doubled();

#[cfg(not(test))]
fn brace<'a>(text: &'a str) -> [char; 3] { ['{', '\'', '"'] }

pub fn total() -> u32 {
    1 // }
}
"####;
const TESTS: &str = r#"
// The tests.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(total(), 2, "}");
    }
}
"#;
const OWN: &str = "\n    #[tokio::test]\n    async fn more() {}\n";

fn with_own(source: &str) -> String {
    source.replace("\n    #[test]\n", &format!("{OWN}\n    #[test]\n"))
}

#[test]
fn tests_move_between_versions_of_a_file_and_the_code_stays() {
    let (tested, fixed) = (format!("{CODE}{TESTS}"), CODE.replace("1 //", "2 //"));
    assert!(same_code(CODE, &tested) && !same_code(&fixed, &tested) && !same_tests(CODE, &tested));
    assert_eq!(with_tests_of(CODE, &format!("{fixed}{TESTS}")), tested);
    assert_eq!(with_tests_of(&fixed, &tested), format!("{fixed}{TESTS}"));
    assert_eq!(with_tests_of(&tested, &fixed), CODE);
    assert_eq!(names(&tested), ["tests", "tests::adds"]);
}

#[test]
fn every_kind_of_test_item_is_found_with_any_line_ends() {
    for item in [
        "#[cfg(test)]\nmod tests;\n",
        "#[cfg(test)]\nuse a::{b, c};\n",
        "/// Help.\n#[allow(unused)]\n#[cfg(all(unix, test))]\npub(crate) const fn help() {}\n",
        "#[cfg(test)]\nconst ONE: Yen = Yen { yen: 1 }.doubled();\n",
        "#[test]\n#[should_panic]\nfn fails() { let a = 1; }\n",
        "#[cfg(test)]\nimpl Yen { fn one() {} }\n",
    ] {
        let source = format!("{CODE}{item}fn last() {{}}\n");
        for source in [source.replace('\n', "\r\n"), source] {
            assert_eq!(Vec::from_iter(ranges(&source).into_iter().map(|at| source[at].replace('\r', ""))), [item]);
        }
    }
}

#[test]
fn only_tests_and_modules_can_be_added_beside_anothers_tests() {
    let old = format!("{CODE}{TESTS}");
    let added = |new: String| added_tests(&old, &new, &|_| false).map(|names| names.join(" "));
    assert_eq!(added(old.replace("1 //", "2 //").replace("2, \"}\")", "2,\n\"}\",\n)")), Some(String::new()));
    assert_eq!(added(with_own(&old) + "#[cfg(test)]\nmod own { fn help() {} }"), Some("tests::more own".into()));
    for cheat in [
        old.replace("(), 2", "(), 1"),
        old.replace("    #[test]", "    #[ignore]\n    #[test]"),
        old.replace("use super::*;", "use super::*; fn total() -> u32 { 2 }"),
        old.replace("use super::*;", "#![cfg(any())] use super::*;"),
        old.replace("// The tests.", "#[cfg(any())]"),
        old.replace("// The tests.", "#[cfg(test)] #[macro_use] mod own {}"),
        old.replace("// The tests.", "/*") + "*/",
        old.replace("use super::*;", "use super::*; #[test] fn adds() {}"),
        format!("{old}#[cfg(all(windows, test))] mod tests {{}}"),
        CODE.to_owned(),
    ] {
        assert_eq!(added(cheat.clone()), None, "{cheat}");
    }
}

#[test]
fn a_roles_own_tests_can_change_and_can_be_taken_out() {
    let (authors, is_own) = (format!("{CODE}{TESTS}"), |name: &str| name == "tests::more");
    let both = with_own(&authors);
    assert_eq!(added_tests(&both, &both.replace("more() {}", "more() { 1 }"), &is_own).unwrap(), ["tests::more"]);
    assert_eq!(added_tests(&both, &authors, &is_own), Some(Vec::new()));
    assert_eq!(without(&both, &is_own), authors);
}

#[test]
fn a_test_counts_as_written_if_it_is_new_or_has_changed() {
    let old = with_own(&format!("{CODE}{TESTS}"));
    assert_eq!(written(&old, &old.replace("more() {}", "more() { 1 }")), ["tests", "tests::more"]);
    assert_eq!(written(CODE, &old), ["tests", "tests::adds", "tests::more"]);
    assert!(written(&old, &old.replace("    ", "\t")).is_empty());
}

#[test]
fn broken_source_is_read_without_a_panic() {
    let piece = prop::sample::select(Vec::from_iter(
        "#[cfg(test)]|#[test]|mod|fn|é|{|}|(|]|;|\"|r#\"|'|/*|//|//!|\n|=|#|!| ".split('|'),
    ));
    let source = prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.join(" "));
    let config = Config { cases: 500, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let outcome = runner.run(&(source.clone(), source), |(one, other)| {
        without(&with_tests_of(&one, &other), &|name| name.ends_with('é'));
        prop_assert!(same_tests(&one, &one) && with_tests_of(&one, &one) == one);
        Ok(())
    });
    outcome.unwrap();
}
