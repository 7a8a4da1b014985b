use atta_wire::{Brief, RoleResult, Started, Task, Ticket, Verdict};
use serde_json::{Value, json};

use super::*;
use crate::definition::Source;
use crate::definition::role::Role;
use crate::model::Micros;
use crate::run::{PartResult, Round, RoundPart, Run};
use std::collections::BTreeSet;

fn task(id: &str, criteria: &[&str]) -> Task {
    let origin = Some(atta_wire::task::Origin::Ticket(Ticket { id: id.to_owned(), ..Ticket::default() }));
    let criteria = criteria.iter().map(ToString::to_string).collect();
    Task { title: id.to_owned(), criteria, origin, ..Task::default() }
}

fn verdicts(verdicts: &[(i64, bool)]) -> Value {
    verdicts.iter().map(|(number, met)| json!({"number": number, "met": met, "note": "seen"})).collect()
}

fn run_of(task: Task) -> Run {
    Run::new(&Started { task: Some(task), ..Started::default() }, Micros(0))
}

fn round(run: &mut Run, path: &str, parts: Vec<RoundPart>) {
    run.history.rounds.push(Round {
        path: path.into(),
        at: Micros(0),
        tree: run.work.head.tree.clone(),
        parts,
        outcome: None,
    });
}

fn write(run: &mut Run, path: &str) {
    round(run, path, Vec::new());
    run.work.head.tree += "+";
}

fn review(run: &mut Run, path: &str, role: &str, criteria: Value) {
    let output = json!({"criteria": criteria}).to_string();
    let result = Some(PartResult::Role(RoleResult { verdict: Verdict::Done.into(), output, ..RoleResult::default() }));
    round(run, path, vec![RoundPart { role: role.to_owned(), reviews: true, result, ..RoundPart::default() }]);
}

/// One sign for each criterion: met, not met or not judged.
fn signs(run: &Run) -> String {
    judged(run).iter().map(|one| one.met.map_or('?', |met| if met { '+' } else { '-' })).collect()
}

fn left_open(run: &Run) -> BTreeSet<&str> {
    unfinished_tickets(run).into_iter().map(|ticket| ticket.id.as_str()).collect()
}

#[test]
fn only_a_clear_verdict_counts() {
    for (criteria, right) in [
        (verdicts(&[(2, false), (1, true)]), "+-"),
        (verdicts(&[(2, true)]), "?+"),
        (verdicts(&[(1, true), (1, true)]), "??"),
        (verdicts(&[(1, true), (1, false), (2, false), (2, false)]), "?-"),
        (verdicts(&[(1, true), (3, true), (-1, true), (i64::MAX, false)]), "+?"),
        (verdicts(&[(0, false), (1, true)]), "??"),
        (json!([{"number": 1}, {"number": 2, "met": "yes"}, {"met": true}, "all met"]), "??"),
        (json!([]), "??"),
        (Value::Null, "??"),
    ] {
        let mut run = run_of(task("1", &["A", "B"]));
        review(&mut run, "review", "editor", criteria.clone());
        assert_eq!(signs(&run), right, "{criteria}");
    }
}

#[test]
fn a_verdict_holds_only_for_the_work_that_was_reviewed() {
    let mut run = run_of(task("1", &["A"]));
    review(&mut run, "review", "editor", verdicts(&[(1, true)]));
    review(&mut run, "review", "critic", Value::Null);
    assert_eq!((signs(&run), left_open(&run)), ("+".to_owned(), [].into()));
    write(&mut run, "implement");
    assert_eq!((signs(&run), left_open(&run)), ("?".to_owned(), ["1"].into()));
    assert!(judged(&run)[0].note.as_ref().unwrap().contains("has changed"));

    review(&mut run, "review", "tester", verdicts(&[(1, false)]));
    review(&mut run, "review", "editor", verdicts(&[(1, true)]));
    assert_eq!(signs(&run), "-");
    review(&mut run, "review", "tester", verdicts(&[(1, true)]));
    assert_eq!(signs(&run), "+");
    run.items.rounds_before_edit = run.history.rounds.len();
    assert_eq!(signs(&run), "?");
}

#[test]
fn a_childs_verdict_outlasts_other_items_but_no_later_fix() {
    let items = vec![task("2", &["B", "C"]), task("3", &["D"])];
    let mut run = run_of(Task { items, ..task("1", &["A"]) });
    write(&mut run, "items[2]/implement");
    review(&mut run, "items[2]/review", "code-reviewer", verdicts(&[(1, true), (2, true), (3, true)]));
    write(&mut run, "items[3]/implement");
    assert_eq!((signs(&run), left_open(&run)), ("?++?".to_owned(), ["1", "3"].into()));
    review(&mut run, "items[3]/review", "code-reviewer", verdicts(&[(1, true)]));
    review(&mut run, "review", "pr-reviewer", verdicts(&[(1, true), (3, false)]));
    assert_eq!((signs(&run), left_open(&run)), ("++-+".to_owned(), ["1", "2"].into()));
    write(&mut run, "fix");
    review(&mut run, "review", "pr-reviewer", verdicts(&[(1, true), (3, true)]));
    assert_eq!(signs(&run), "+?+?");
    assert_eq!(judged(&run)[3].label(), "(3) D");
}

#[test]
fn the_schema_demands_a_verdict_on_each_criterion() {
    let format_1 = "reviews = true\n[output]\ntype = 'object'\n[output.properties.criteria]\ntype = 'array'\n\
        items = { type = 'object', properties = { number.type = 'integer', met.type = 'boolean', note.type = 'string' } }";
    let plain = "reviews = true\n[output]\ntype = 'object'\nproperties.criteria.type = 'array'";
    let accepts = |text: &str, task: Task, output: Option<Value>| {
        let role = Role::parse("", Source { path: "r.toml", text }).unwrap();
        let mut result = json!({"verdict": "done", "summary": ""});
        output.into_iter().for_each(|criteria| result["output"] = json!({"criteria": criteria}));
        jsonschema::is_valid(&role.schema(&Brief { task: Some(task), ..Brief::default() }, false), &result)
    };
    let whole = Task { items: vec![task("2", &["B"])], ..task("1", &["A"]) };
    for text in [format_1, plain] {
        assert!(accepts(text, whole.clone(), Some(verdicts(&[(2, false), (1, true)]))));
        for wrong in [
            None,
            Some(json!([])),
            Some(verdicts(&[(1, true)])),
            Some(verdicts(&[(1, true), (1, true)])),
            Some(verdicts(&[(1, true), (2, true), (3, true)])),
            Some(json!([{"number": 1, "met": true}, {"number": 2, "met": true}])),
        ] {
            assert!(!accepts(text, whole.clone(), wrong.clone()), "{wrong:?}");
        }
        assert!(accepts(text, task("1", &[]), None));
    }
    for no_judge in ["reviews = true", &format!("{plain}\nproperties.criteria.items.type = 'string'")] {
        assert!(accepts(no_judge, whole.clone(), None));
    }
}
