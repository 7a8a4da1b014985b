//! The question about changes that atta could not commit.

use crate::features::language::say;
use crate::run::Run;

pub(super) fn question(run: &Run) -> String {
    format!(
        "{}{}\n\n{}",
        say(run, "atta could not commit these changes:", "次の変更はコミットできませんでした:"),
        run.work.uncommitted.iter().map(|(path, why)| format!("\n- `{path}`: {why}")).collect::<String>(),
        say(
            run,
            "Approve to go on without them, after committing them to the branch yourself if they are needed. Or answer with what the role should do instead.",
            "これらの変更なしで進める場合は承認してください。必要な変更は、先にブランチへコミットしてください。別の方法を指示する場合は回答してください。",
        ),
    )
}
