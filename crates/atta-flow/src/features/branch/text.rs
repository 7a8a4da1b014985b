//! The texts about a run's branch.

use atta_wire::Concern;

pub(super) fn screen_question(concerns: &[Concern]) -> String {
    let concerns: String = concerns.iter().map(|concern| format!("\n- {}", concern.text)).collect();
    format!("The change needs your approval before it leaves atta:{concerns}")
}

pub(super) fn earlier_work_is_committed() -> String {
    "the earlier work is committed for good, so the commit message is for this round's changes only".to_owned()
}
