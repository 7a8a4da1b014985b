use atta_field::Mapping::{Ambiguous, Mapped, Unmapped};
use atta_field::location::{endpoint, sql};
use atta_field::{Deposit, Mapping, Settings};
use serde_json::{Value, json};

use crate::{day, deposit, field};

fn one(place: &str) -> Deposit {
    deposit(place, "w", 1.0, 0.0, Value::Null)
}

fn mapped(deposit: Deposit) -> (String, Mapping) {
    let hotspot = field(std::slice::from_ref(&deposit)).hotspots(day(0.0), 1, Some(&deposit.scope), None).remove(0);
    (hotspot.location, hotspot.mapping)
}

#[test]
fn paths_from_any_platform_map_to_the_repositorys_files() {
    let (billing, java) = ("src/shop/billing.py", "api/src/main/java/com/acme/Billing.java");
    for (path, file) in [
        ("./src//shop/../shop/billing.py:12:3", billing),
        ("shop/billing.py", billing),
        ("/usr/src/app/shop/billing.py", billing),
        ("/app/billing.py", billing),
        ("/venv/lib/python3.12/site-packages/shop/billing.py", billing),
        ("shop.billing", billing),
        ("/srv/old/invoice.py", billing),
        ("/app/tools/utils.py", "tools/utils.py"),
        ("webpack://shop/./src/index.ts?a1b2", "web/src/index.ts"),
        ("webpack-internal:///(app)/./src/[id].tsx", "web/src/[id].tsx"),
        ("file:///home/ci/web/src/my%20page.ts", "web/src/my page.ts"),
        ("https://shop.example:8443/src/index.ts#L4", "web/src/index.ts"),
        ("com/acme/Billing.java", java),
        ("com.acme.Billing$Inner", java),
        (r"D:\a\1\s\shop\orders.cs", "Shop/Orders.cs"),
        ("/app/models/user.rb", "app/models/user.rb"),
        ("/build/vendor/lib/x.go", "vendor/lib/x.go"),
    ] {
        assert_eq!(mapped(one(&format!("file {path}"))), (file.to_owned(), Mapped), "{path}");
    }
    for (path, mapping) in [
        ("utils.py", Ambiguous),
        ("tools/billing.py", Unmapped),
        ("billing.yaml", Unmapped),
        ("tools/a.py", Unmapped),
        ("/usr/lib/python3.12/json/decoder.py", Unmapped),
        ("/venv/site-packages/requests/utils.py", Unmapped),
        ("/app/node_modules/x/src/index.ts", Unmapped),
        ("devise (4.9.0) app/models/user.rb", Unmapped),
    ] {
        assert_eq!(mapped(one(&format!("file {path}"))), (path.to_owned(), mapping));
    }
}

#[test]
fn functions_have_one_spelling_and_frames_are_the_fallback() {
    for name in ["shop/billing.py::total", r"C:\shop\billing.py:total", "lib/bills.py#total()", "shop.billing.total"] {
        assert_eq!(mapped(one(&format!("function {name}"))).0, "src/shop/billing.py::total", "{name}");
    }
    assert_eq!(mapped(one("function a.py::Type::method")).0, "a.py::Type::method");
    let frames = json!({"frames": ["utils.py", "/app/b.py::pay", "a.py"]});
    assert_eq!(mapped(deposit("function /lib/x.py::get", "w", 1.0, 0.0, frames)).0, "b.py::pay");
    assert_eq!(mapped(one("fingerprint ./A.py:1")), ("./A.py:1".to_owned(), Unmapped));
}

#[test]
fn routes_and_requests_are_one_endpoint() {
    for id in [
        ":id",
        ":id?",
        "{userId}",
        "<int:pk>",
        "[id]",
        "42/",
        "42?a=/b",
        "?",
        "550e8400-e29b-41d4-a716-446655440000",
        "{id}",
    ] {
        assert_eq!(endpoint(&format!("/api/v2/users/{id}")), "/api/v2/users/{id}", "{id}");
    }
    for text in ["get https://shop.example/users/7#top", "get_/users/:id(.:format)", "GET /users/7 HTTP/1.1"] {
        assert_eq!(endpoint(text), "GET /users/{id}");
    }
    assert_eq!(endpoint("UsersController#show"), "UsersController#show");
}

#[test]
fn queries_that_differ_only_in_values_are_one() {
    let expected = "select u.name from users u where id in (?) and name = ?";
    for text in [
        expected,
        "SELECT u.name\n FROM \"users\" u /* app */ WHERE id IN (1, -2, 3) AND name = 'O''Neil';",
        "select `u`.`name` from users u where id in ($1,$2) and name=:name -- why",
        "select u.name from users u where id in (%s, %s) and name = %(name)s",
        "select u.name from users u where id in (@p0) and name = 'cut sho",
    ] {
        assert_eq!(sql(text), expected, "{text}");
    }
    assert_eq!(sql("INSERT INTO t2 (a, b) VALUES (1, 'x'), (2, 'y')"), "insert into t2 (a, b) values (?)");
}

#[test]
fn aliases_join_endpoints_and_queries_to_their_file() {
    let teach = |file: &str, metadata| deposit(&format!("file {file}"), "w", 1.0, 0.0, metadata);
    let mut field = field(&[one("endpoint /users/:id"), one("sql select 1"), one("function a.py::f")]);
    let strength = |field: &mut atta_field::Field, file| field.history(day(0.0), None, file, 9)[0].0.current_strength;
    assert_eq!(strength(&mut field, "a.py"), 1.0);
    field.add(2, &[teach("a.py", json!({"endpoint": "GET /users/9", "sql": "SELECT 2"}))]);
    assert_eq!(strength(&mut field, "a.py"), 4.0);
    assert_eq!(field.candidates(day(0.0), 9).len(), 1);

    field.add(3, &[teach("b.py", json!({"sql": "SELECT 3"}))]);
    assert_eq!(strength(&mut field, "a.py"), 3.0);
    assert_eq!(field.hotspots(day(0.0), 1, Some("sql"), None)[0].mapping, Ambiguous);
    let aliases = serde_json::from_value(json!({"sql": {"SELECT 5": "b.py"}})).unwrap();
    field.set_settings(Settings { aliases, ..Settings::default() });
    assert_eq!(strength(&mut field, "b.py"), 2.0);
}

#[test]
fn a_deposit_at_a_hotspots_own_spelling_lands_on_it() {
    for place in [
        r"file C:\build\Gone.cs:4",
        "file https://cdn.example/static/main.js?v=1",
        "file webpack://shop/./gone/x.ts",
        "function /srv/gone.py:run",
        "function utils.py#run",
        "function com.other.Gone.run",
        "endpoint post_/v1/orders/7/items/:item",
        "endpoint GET /",
        r#"sql SELECT a::text, COUNT(*), x - 1 FROM "s"."t" WHERE b != -1 AND c LIKE '%s%' AND d->>'k' = $2 LIMIT 5"#,
        "sql INSERT INTO [t] (a, b) VALUES (1, now()), (2, now())",
    ] {
        let first = one(place);
        let spelling = mapped(first.clone());
        assert_eq!(mapped(Deposit { location: spelling.0.clone(), ..first }), spelling);
    }
}

#[test]
fn a_deleted_file_hands_nothing_to_its_namesake() {
    let framed = |path: &str| deposit(&format!("file {path}"), "w", 1.0, 0.0, json!({"stack": [{"path": path}]}));
    for path in ["svc/one/b.py", "/ci/7/svc/one/b.py"] {
        assert_eq!(mapped(one(&format!("file {path}"))), ("svc/one/b.py".to_owned(), Unmapped));
        assert_eq!(mapped(framed(path)).1, Unmapped);
    }
    assert_eq!(field(&[deposit("file svc/one/b.py", "w", 9.0, 0.0, Value::Null)]).candidates(day(0.0), 1), []);
    assert_eq!(mapped(one("file shop/utils.py")).1, Unmapped);
    assert_eq!(mapped(framed("/app/shop/utils.py")).0, "src/shop/utils.py");
    // This one was deleted, and then added again.
    assert_eq!(mapped(one("file /app/a.py")), ("a.py".to_owned(), Mapped));
}
