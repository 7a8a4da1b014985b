//! From review comments to proposals, and from an accepted proposal to prompts.

use atta_wire::event::Kind as Event;

use crate::harness::*;

const RULE: &str = "Amounts of money are integers, never floats.";

fn proposes(text: &str, sources: [&str; 2]) -> Value {
    done(json!({"proposals": [{"title": "Money", "text": text, "paths": ["billing/**"], "sources": sources}]}))
}

fn learning() -> World {
    Setup::new("learn", "").task(Task { lessons: review_comments(1..=2), ..task("Learn", &[]) }).start()
}

fn proposals(world: &World) -> Vec<Proposal> {
    let mut events = world.log.iter().flat_map(|record| &record.events).rev();
    let latest =
        events.find_map(|event| if let Some(Event::Proposed(proposed)) = &event.kind { Some(proposed) } else { None });
    latest.unwrap().proposals.clone()
}

#[test]
fn a_faulty_proposal_goes_back_to_the_learner() {
    let mut world = learning();
    let proposal = |role| done(json!({"proposals": [{"text": RULE, "role": role, "sources": ["c1", "c2"]}]}));
    world.script("learner-1", proposal("artists"));
    world.script("learner-2", proposal("artist"));
    assert_eq!(world.play()["reason"], "learnt");
    assert_has(world.prompt("learner-2"), "there is no role `artists`");
    assert_eq!(proposals(&world)[0].role, "artist");
}

#[test]
fn a_rejected_proposal_does_not_return() {
    let mut first = learning();
    first.script("learner", proposes(RULE, ["c1", "c2"]));
    first.play();
    let (proposal, reason) = (proposals(&first).remove(0).id, "The linter has it.".to_owned());
    first.tell(Action::Decide(Decided { proposal: proposal.clone(), reason, ..Decided::default() }));
    let accept = Action::Decide(Decided { proposal, accepted: true, ..Decided::default() });
    assert_has(first.refusal(accept), "was rejected already");
    assert_eq!(first.engine.next_learning_task(review_comments(1..=2)), None);

    let task = first.engine.next_learning_task(review_comments(1..=4)).unwrap();
    let mut second = Setup::new("learn", "").task(task).start();
    second.script("learner", proposes(&RULE.to_uppercase(), ["c3", "c4"]));
    assert_eq!((&second.play()["reason"], second.calls()), (&json!("learnt"), "learner-1".into()));
    assert_has(second.prompt("learner-1"), "(rejected) The linter has it.");
    assert_eq!(proposals(&second), []);
}

#[test]
fn an_accepted_criterion_reaches_reviewers_only_for_matching_paths() {
    let mut learnt = learning();
    learnt.script("learner", proposes(RULE, ["c1", "c2"]));
    learnt.play();
    let (path, text) = file_of(&proposals(&learnt)[0]);
    let mut world = Setup::new("relay", "").file(&path, &text).start();
    world.play();
    assert_has(world.engine.prompt(world.brief("critic-1"), &["billing/d.py"]), RULE);
    assert_lacks(world.engine.prompt(world.brief("critic-1"), &["web/e.js"]), RULE);
}
