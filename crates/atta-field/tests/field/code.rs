//! Endpoints and queries meet their code.

use atta_field::locating::{Answer, alias};
use atta_field::{LearntFrom, Settings};
use atta_wire::LocatedCode;
use serde_json::json;

use crate::{day, deposit, field};

#[test]
fn an_endpoint_belongs_to_its_handler_and_not_to_the_helper_that_raised_its_error() {
    let frame = |(path, function): &(&str, &str)| json!({"path": format!("/srv/{path}"), "function": function});
    let [helper, other] = [("src/shop/utils.py", "parse"), ("src/shop/json/decoder.py", "load")];
    for outer in [
        vec![("src/shop/billing.py", "show")],
        vec![("src/shop/billing.py", "show"), ("a.py", "wrapper"), ("b.py", "application")],
        vec![("src/shop/billing.py", "get_user"), ("a.py", "check_login")],
    ] {
        let error = |inner| {
            let stack = Vec::from_iter([inner].iter().chain(&outer).map(frame));
            deposit("file x", "sentry", 0.1, 0.0, json!({"stack": stack, "endpoint": "GET /api/users/7"}))
        };
        let slow =
            |route: &str| deposit(&format!("endpoint {route}"), "traces", 2.0, 0.0, json!({"fingerprint": route}));
        let mut field = field(&[slow("GET /api/users/{id}"), slow("/api/users/:id"), error(helper), error(other)]);
        let [candidate] = &field.candidates(day(0.0), 9)[..] else { panic!("{outer:?}") };
        assert_eq!((&*candidate.hotspot.location, candidate.findings.len()), ("src/shop/billing.py", 2));
        let code = field.hotspots(day(0.0), 1, Some("endpoint"), None).remove(0).code.unwrap();
        assert_eq!((code.function.as_deref(), code.learnt_from), (Some(outer[0].1), Some(LearntFrom::Frames)));
        assert_eq!(field.unlocated(day(0.0), 9), []);
    }
}

#[test]
fn the_locators_answer_is_checked_and_steers_the_reading_roles_while_its_file_is_the_same() {
    let slow = |place: &str, strength| deposit(place, "traces", strength, 0.0, json!({}));
    let mut field = field(&[slow("sql SELECT * FROM order_items WHERE id = 1", 2.0), slow("endpoint /health", 1.0)]);
    let [place] = &field.unlocated(day(0.0), 9)[..] else { panic!() };
    let asked = LocatedCode { scope: place.scope.clone(), location: place.location.clone(), ..Default::default() };
    let check = |line: u64, text: &str| {
        let answer = Answer::read(&json!({"file": "./b.py", "line": line, "function": "load"}))?;
        answer.check(&asked, "blob".to_owned(), text)
    };
    let text = "def load():\r\n\r\n    return OrderItem.get(1)\r\n";
    assert_eq!(
        [check(0, text), check(2, text), check(4, text), check(1, "def load(): pass")],
        [None, None, None, None]
    );
    let entry = check(3, text).unwrap();
    assert_eq!([alias(&entry, None), alias(&entry, Some(&"other".to_owned()))], [None, None]);

    let located = vec![(asked.scope, asked.location, alias(&entry, Some(&"blob".to_owned())).unwrap())];
    field.set_settings(Settings { located, ..Settings::default() });
    assert_eq!(field.hotspots(day(0.0), 1, Some("sql"), None)[0].code.as_ref().unwrap().to_string(), "b.py:3:load");
    let (files, hot) =
        (field.explore(day(0.0), 1, [0.0, 0.0, 1.0, 0.0], 0), field.hotspots(day(0.0), 9, Some("sql"), None));
    let task = atta_field::observation::task("quality", &files, &hot).body;
    assert!(task.contains("- b.py (hotspot; it has the code of the troubled sql select * from order_items"), "{task}");
}
