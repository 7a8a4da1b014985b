//! What an investigation's roles are shown, and what is kept from them.

use atta_text::english;
use atta_wire::Brief;
use serde_json::Value;

use super::course::mask;
use super::evidence::catalogue;
use super::report;
use super::roles::{ANALYST, REPORTER};
use crate::run::Run;
use atta_wire::Task;

/// Only the analyst sees the attached files, and the names and addresses that it marks.
pub(crate) fn narrow_down(run: &Run, brief: &mut Brief) {
    // The falsifier's rejection is a finding to go on from, and not work to do over.
    let (faults, rejections) = std::mem::take(&mut brief.objections).into_iter().partition(|from| from.role.is_empty());
    brief.objections = faults;
    brief.inputs.extend::<Vec<_>>(rejections);
    brief.replies.retain(|reply| reply.choice.is_empty());
    brief.replies.iter_mut().for_each(|reply| reply.text = mask(run).apply(&reply.text));
    if brief.role == REPORTER {
        brief.circumstances.push(english!("investigation.ended", why = report::why_it_ended(run)));
    }
    brief.circumstances.extend(catalogue(run).iter().map(|item| {
        let place = item.place.as_ref().map(ToString::to_string);
        english!("investigation.evidence", id = item.id, place, absent = item.absent, text = item.text)
    }));
    brief.circumstances.extend(Some(report::reproduction(run, &mask(run))).filter(|tried| !tried.is_empty()));
    if let Some(reported) = brief.task.as_mut().and_then(Task::bug_report_mut) {
        reported.people.clear();
        brief.circumstances.append(&mut reported.unread);
    }
    if brief.role == ANALYST {
        return;
    }
    let (mask, mut texts) = (mask(run), Vec::from_iter(&mut brief.circumstances));
    if let Some(task) = &mut brief.task {
        task.bug_report_mut().into_iter().for_each(|reported| reported.attachments.clear());
        texts.extend([&mut task.title, &mut task.body].into_iter().chain(&mut task.criteria));
        texts.extend(task.facts.iter_mut().flat_map(|facts| facts.fields.iter_mut().chain(&mut facts.linked)));
    }
    for from in &mut brief.inputs {
        if let Ok(Value::Object(mut fields)) = serde_json::from_str(&from.output) {
            fields.retain(|key, _| !["personal", "search_terms", "evidence", "reproduction"].contains(&key.as_str()));
            let mut output = Value::Object(fields);
            mask.apply_to_json(&mut output);
            from.output = output.to_string();
        }
        texts.extend([&mut from.summary].into_iter().chain(from.findings.iter_mut().map(|finding| &mut finding.text)));
    }
    texts.into_iter().for_each(|text| *text = mask.apply(text));
}
