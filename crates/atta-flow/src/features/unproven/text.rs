//! The question and the notes about checks that prove nothing or did not run.

use atta_text::Language;
use atta_wire::{Approval, CheckResult, Unproven};

use crate::definition::PlannedCheck;
use crate::features::language::say;
use crate::run::Run;

/// How a check falls short of a full run on the final work.
#[derive(Clone, Copy)]
pub(super) enum Gap {
    NeverRan,
    RanOnEarlierWork,
    RanForSomeFiles,
    LeftToCi,
}

pub(super) fn question(run: &Run, unproven: &[(&PlannedCheck, &CheckResult)]) -> String {
    let line = |(check, result): &(&PlannedCheck, &CheckResult)| {
        format!("\n- `{}`: {}\n  {}", check.name, result.detail, remedy(run, result.unproven()))
    };
    format!(
        "{}{}\n\n{}",
        say(
            run,
            "These checks cannot show whether a change breaks anything:",
            "次のチェックでは、変更が何かを壊していないか確認できません:"
        ),
        unproven.iter().map(line).collect::<String>(),
        say(
            run,
            "If you approve, runs of this repository go on without that proof, until the check passes on the base or its command changes.",
            "承認すると、このチェックがベースで成功するかコマンドが変わるまで、このリポジトリの実行はこの確認なしで進みます。",
        ),
    )
}

/// The Japanese text gives the cause too, because a result's detail is in English.
fn remedy(run: &Run, cause: Unproven) -> &'static str {
    let (english, japanese) = match cause {
        Unproven::NoReport => (
            "Make it pass on the base, or have it write a JUnit report and set `junit`.",
            "ベースでも失敗し、何が失敗したかを示すレポートがありません。ベースで成功するように直すか、JUnit レポートを出力して `junit` を設定してください。",
        ),
        Unproven::StoppedEarly => (
            "Have the runner go on after a failure, or mend the failing test.",
            "既知の失敗のために、実行または報告されないテストがあります。失敗してもテストを続けるようにするか、失敗しているテストを直してください。",
        ),
        Unproven::Denied => (
            "The run's notes name the line under [sandbox] that would allow it.",
            "サンドボックスが拒否した操作のために、テストが失敗している可能性があります。許可に必要な [sandbox] の設定は、この実行の備考にあります。",
        ),
        Unproven::NothingPassed | Unproven::Unspecified => (
            "See that it has tests, and that they can run here.",
            "成功したテストが1件もありません。テストがあり、この環境で実行できるか確認してください。",
        ),
    };
    say(run, english, japanese)
}

pub(super) fn accepted(run: &Run, Approval { check, by, .. }: &Approval) -> String {
    match Language::of(run.task()) {
        Language::Japanese => format!("チェック `{check}` では変更を確認できません ({by} が承認済み)"),
        Language::English => format!("check `{check}` may prove nothing about this change, which {by} has accepted"),
    }
}

pub(super) fn gap(run: &Run, check: &str, gap: Gap) -> String {
    let what = match gap {
        Gap::NeverRan => say(run, "did not run", "は実行されていません"),
        Gap::RanOnEarlierWork => say(run, "did not run on the final work", "は最終的な変更に対して実行されていません"),
        Gap::RanForSomeFiles => say(run, "ran only for some files", "は一部のファイルでしか実行されていません"),
        Gap::LeftToCi => {
            say(run, "did not run in full: it is left to CI", "の全体は実行されていません (CI に任せています)")
        }
    };
    format!("{} `{check}` {what}", say(run, "check", "チェック"))
}

pub(super) fn no_check_is_configured(run: &Run) -> String {
    say(run, "no check is configured, so no test ran", "チェックが設定されていないため、テストは実行されていません")
        .to_owned()
}
