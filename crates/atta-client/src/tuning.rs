//! Collects how the repository's triage runs have ended, for `atta field tune`.

use anyhow::Result;
use atta_bus::{Bus, Mark, Unreadable};
use atta_field::location::FILE;
use atta_field::triage::Resolution;
use atta_field::tune::{Case, Fate, IGNORED_DAYS};
use atta_flow::features::triage;
use atta_flow::model::RepoName;
use atta_wire::State;

use crate::triage_history::{fix_of, read};

const DAY_MICROS: i64 = 86_400_000_000;

/// Returns the oldest first. The outcomes are those that the integrator's passes have recorded.
pub async fn cases(bus: &Bus, repo: &RepoName) -> Result<Vec<Case>> {
    let mut marked = Vec::new();
    // An issue may be fixed after its first pull request was rejected, so that comes first.
    for (resolution, fate) in
        [(Resolution::Fixed, Fate::Fixed), (Resolution::Refused, Fate::Refused), (Resolution::Accepted, Fate::Refused)]
    {
        marked.push((resolution.word(), bus.triage_marks(repo, resolution.word()).await?, fate));
    }
    let mut cases = Vec::new();
    for number in 0.. {
        let run = match read(bus, repo, number).await {
            Ok(Some(run)) => run,
            Ok(None) => break,
            Err(error) if error.is::<Unreadable>() => continue,
            Err(error) => return Err(error),
        };
        let recorded = marked.iter().find(|(word, marks, _)| marks.contains(&Mark::triage(repo, &run.header.id, word)));
        let is_old = crate::now() - run.status.updated_at.0 > IGNORED_DAYS * DAY_MICROS;
        let fate = match recorded {
            // A run is cancelled for many reasons, and "not now" is one, so that says nothing about its signals.
            _ if run.state() == State::Cancelled => continue,
            // A fault that was gone already shows neither that its signals were wanted nor that they were not.
            _ if triage::is_gone(&run) => continue,
            Some((.., fate)) => *fate,
            None if is_old && triage::filed(&run).is_some() && fix_of(bus, &run).await?.is_none() => Fate::Ignored,
            None => continue,
        };
        let subject = triage::of(&run);
        // Earlier versions did not store the signals' strengths.
        if !subject.signals.is_empty() {
            let file = if subject.scope == FILE { subject.location } else { String::new() };
            cases.push(Case { file, signals: subject.signals, fate });
        }
    }
    Ok(cases)
}
