//! A run's part of the audit record.

use atta_text::dollars;
use atta_wire::Act;

use crate::run::{Deed, HumanAction, Run};

fn kind_and_detail(deed: &Deed) -> (&'static str, String) {
    match deed {
        Deed::Answered => ("answered", String::new()),
        Deed::Chose(choice) => ("chose", choice.clone()),
        Deed::AskedForRevision(_) => ("asked_for_a_revision", String::new()),
        Deed::Steered => ("steered", String::new()),
        Deed::Resumed { added_usd, added_steps, .. } => {
            let usd = (*added_usd > 0.0).then(|| format!("run_usd +{}", dollars(*added_usd)));
            let steps = (*added_steps > 0).then(|| format!("run_steps +{added_steps}"));
            ("carried_it_on", Vec::from_iter(usd.into_iter().chain(steps)).join(", "))
        }
        Deed::Cancelled(_) => ("cancelled", String::new()),
        Deed::AcceptedProposal(_) => ("accepted_a_proposal", String::new()),
        Deed::RejectedProposal(_) => ("rejected_a_proposal", String::new()),
    }
}

/// Returns what people have decided about the run, oldest first.
pub fn acts(run: &Run) -> Vec<Act> {
    let act = |action: &HumanAction| {
        let (kind, detail) = kind_and_detail(&action.what);
        let question = action.reply.as_ref().map_or("", |reply| &reply.question);
        Act {
            at: action.at.0,
            by: action.by.clone(),
            via: action.seen.via.into(),
            repo: run.header.repo.to_string(),
            run: run.header.id.to_string(),
            kind: kind.to_owned(),
            detail,
            what: action.what.to_string(),
            subject: format!("{question}\n\n{}", action.seen.about).trim().to_owned(),
            text: action.text().to_owned(),
            commit: action.seen.commit.clone(),
        }
    };
    let mut acts = Vec::from_iter(run.history.human_actions.iter().chain(&run.history.other_actions).map(act));
    acts.sort_by_key(|act| act.at);
    acts
}
