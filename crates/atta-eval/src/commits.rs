//! Chooses the commits that are worth trying as tasks, and names why the others are left out.

use atta_text::english;
use atta_wire::Flaw;
use serde::Serialize;

/// SWE-rebench has the same limit.
const MOST_FILES: usize = 15;
const MAX_PATCH_BYTES: usize = 1 << 20;

atta_text::patterns! {
    flags "i";
    PROSE = r"\.(md|rst|adoc|png|svg|jpe?g|gif)$|^(docs?|\.github|\.changeset)/|(^|/)(change(s|log)|news|authors|readme|license)(\.txt)?$";
}

/// Returns true for a file that no program depends on.
pub fn is_prose(path: &str) -> bool {
    PROSE.is_match(path)
}

/// Why a commit makes no task. JSON has these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeftOut {
    NoParent,
    NoTests,
    NoCode,
    TooLarge,
    NotText,
    NoMessage,
    PatchDoesNotApply,
    SetupFails,
    TestsDoNotRun,
    FailsAfter,
    NothingFailsBefore,
    Flaky,
    Fault,
}

impl LeftOut {
    pub fn of(flaw: Flaw) -> Option<Self> {
        Some(match flaw {
            Flaw::Unspecified => return None,
            Flaw::PatchDoesNotApply => Self::PatchDoesNotApply,
            Flaw::SetupFails => Self::SetupFails,
            Flaw::TestsDoNotRun => Self::TestsDoNotRun,
            Flaw::NothingFailsBefore => Self::NothingFailsBefore,
            Flaw::FailsAfter => Self::FailsAfter,
            Flaw::Flaky => Self::Flaky,
        })
    }

    pub fn describe(self) -> String {
        match self {
            Self::NoParent => english!("eval.no_parent"),
            Self::NoTests => english!("eval.no_tests"),
            Self::NoCode => english!("eval.no_code"),
            Self::TooLarge => english!("eval.too_large", most = MOST_FILES, mib = MAX_PATCH_BYTES >> 20),
            Self::NotText => english!("eval.not_text"),
            Self::NoMessage => english!("eval.no_message"),
            Self::PatchDoesNotApply => english!("eval.patch_does_not_apply"),
            Self::SetupFails => english!("eval.setup_fails"),
            Self::TestsDoNotRun => english!("eval.tests_do_not_run"),
            Self::FailsAfter => english!("eval.fails_after"),
            Self::NothingFailsBefore => english!("eval.nothing_fails_before"),
            Self::Flaky => english!("eval.flaky"),
            Self::Fault => english!("eval.fault"),
        }
    }
}

/// Returns a commit's test files, and its other files.
pub fn split(changed: Vec<String>, is_test: impl Fn(&str) -> bool) -> Result<(Vec<String>, Vec<String>), LeftOut> {
    let (tests, rest): (Vec<String>, Vec<String>) = changed.into_iter().partition(|path| is_test(path));
    if tests.is_empty() {
        Err(LeftOut::NoTests)
    } else if rest.iter().all(|path| is_prose(path)) {
        Err(LeftOut::NoCode)
    } else if tests.len() + rest.len() > MOST_FILES {
        Err(LeftOut::TooLarge)
    } else {
        Ok((tests, rest))
    }
}

/// JSON can hold only a patch that is UTF-8.
pub fn patch_text(patch: Vec<u8>) -> Result<String, LeftOut> {
    if patch.len() > MAX_PATCH_BYTES {
        return Err(LeftOut::TooLarge);
    }
    String::from_utf8(patch).map_err(|_| LeftOut::NotText)
}

#[test]
fn a_candidate_changes_both_tests_and_code_in_few_files() {
    let of = |paths: &str| split(paths.split(' ').map(str::to_owned).collect(), |path| path.starts_with("tests/"));
    assert_eq!(of("a.py CHANGES.rst"), Err(LeftOut::NoTests));
    assert_eq!(of("tests/a.py CHANGES.rst docs/conf.py NEWS"), Err(LeftOut::NoCode));
    assert_eq!(of(&format!("tests/a.py{}", " a.py".repeat(15))), Err(LeftOut::TooLarge));
    assert_eq!(of("news.py tests/a.py"), Ok((vec!["tests/a.py".into()], vec!["news.py".into()])));
}
