//! Validates atta's requests and the mock servers' replies against the services' OpenAPI descriptions.

use std::collections::{BTreeSet, HashMap};

use atta_testbed::{Answer, AppKey, Asked, Ci, Hosting, KeyedKind, MockForge, Notion, have, shared};
use jsonschema::Validator;
use serde_json::{Value, json};

use crate::{app, contract, forge_with, signals, trackers};

/// atta uses these operations, but the shortened description does not have them.
const UNDESCRIBED: [&str; 9] = [
    "get /repos/{owner}/{repo}/issues/{issue_number}/dependencies/blocked_by",
    "get /search/issues",
    "get /meta",
    "get /user",
    "get /users/{username}",
    "get /repos/{owner}/{repo}",
    "get /repos/{owner}/{repo}/git/ref/heads/{branch}",
    "delete /repos/{owner}/{repo}/issues/comments/{comment_id}",
    "post /repos/{owner}/{repo}/actions/runs/{run_id}/rerun-failed-jobs",
];

#[tokio::test]
async fn githubs_requests_and_replies_fit_its_description() {
    let file = shared("samples/openapi/github.json");
    let (true, Some(key)) = (have("../shared", file.exists()), AppKey::generate()) else { return };
    let host = MockForge::github();
    contract::check(&host).await;
    let desk = MockForge::github();
    trackers::contract::check(&desk, trackers::on_forge(&desk)).await;
    host.install_app(&key, app::HOUR);
    host.set_status("abc", "outside", Ci::Passed, "");
    forge_with(&host, app::app(&key.pkcs1)).ci("abc", None).await.unwrap();
    desk.set_ci("abc", "test", Ci::Passed, "");
    desk.forbid("/check-runs");
    crate::forge(&desk).ci("abc", None).await.unwrap();

    let mut document = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    allow_nulls(&mut document);
    let mut description = Description { document, validators: HashMap::new(), faults: BTreeSet::new() };
    let mut undescribed = BTreeSet::new();
    for (asked, answer) in [host.exchanges(), desk.exchanges()].concat() {
        // The description has no refusal for check runs.
        if answer.status == 403 && asked.path.ends_with("/check-runs") {
            continue;
        }
        let Some(path) = asked.path.strip_prefix("/api/v3") else { continue };
        // A branch's name is one parameter, though it holds slashes.
        let path = path.split_once("/ref/heads/").map_or(path.into(), |(start, _)| format!("{start}/ref/heads/name"));
        if !description.check(&path, &asked, &answer) {
            let request = format!("{} {path}", asked.method.to_lowercase());
            let listed = UNDESCRIBED.iter().find(|template| fit(template, &request).is_some());
            undescribed.insert(*listed.unwrap_or_else(|| panic!("{request} is not in the description")));
        }
    }
    assert!(description.faults.is_empty(), "{:#?}", description.faults);
    assert_eq!(undescribed, UNDESCRIBED.into());
}

#[tokio::test]
async fn notions_requests_and_replies_fit_its_description() {
    let file = shared("samples/openapi/notion.json");
    if !have("../shared", file.exists()) {
        return;
    }
    let notion = Notion::start();
    trackers::contract::check(&notion, trackers::on_notion(&notion, None)).await;
    let mut document: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    // The description allows less than Notion's SDK does: it has no sort by time, no data source as a parent, and
    // blocks only as text.
    let schemas = &mut document["components"]["schemas"];
    schemas["sortObject"]["required"] = json!(["direction"]);
    schemas["dataSourceIdParentRequest"]["required"] = json!(["data_source_id"]);
    let new_page = &mut document["paths"]["/v1/pages"]["post"]["requestBody"]["content"]["application/json"]["schema"];
    new_page["properties"]["children"]["items"] = json!({ "type": "object" });

    let mut description = Description { document, validators: HashMap::new(), faults: BTreeSet::new() };
    let undescribed = notion
        .exchanges()
        .into_iter()
        .filter(|(asked, answer)| answer.status != 401 && !description.check(&asked.path, asked, answer));
    let general = |path: String| if path.starts_with("/v1/comments/") { "/v1/comments/{id}".into() } else { path };
    let undescribed: BTreeSet<_> = undescribed.map(|(asked, _)| general(asked.path)).collect();
    assert!(description.faults.is_empty(), "{:#?}", description.faults);
    assert_eq!(Vec::from_iter(undescribed), ["/v1/comments/{id}", "/v1/users", "/v1/users/me"]);
}

#[tokio::test]
async fn datadogs_requests_and_replies_fit_its_description() {
    let file = shared("samples/openapi/datadog-v2.json");
    if !have("../shared", file.exists()) {
        return;
    }
    let datadog = signals::datadog::busy();
    signals::observe(&signals::datadog::source(&datadog), signals::NOW).await.unwrap();
    let mut document = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    allow_nulls(&mut document);
    let mut description = Description { document, validators: HashMap::new(), faults: BTreeSet::new() };
    let mut paths = BTreeSet::new();
    for (asked, answer) in datadog.exchanges() {
        assert!(description.check(&asked.path, &asked, &answer), "{} is not in the description", asked.path);
        paths.insert(asked.path);
    }
    assert!(description.faults.is_empty(), "{:#?}", description.faults);
    assert_eq!(paths.len(), 2);
}

#[tokio::test]
#[ignore = "`make test-descriptions` runs it, because no package has Atlassian's descriptions"]
async fn jiras_requests_and_replies_fit_its_descriptions() {
    for (kind, file, start) in
        [(KeyedKind::JiraCloud, "jira-cloud.json", ""), (KeyedKind::JiraDataCenter, "jira-data-center.json", "/rest")]
    {
        let server = trackers::keyed::exercise(kind).await;
        let mut document = serde_json::from_slice(&std::fs::read(crate::description(file)).unwrap()).unwrap();
        if kind == KeyedKind::JiraDataCenter {
            mend_javas_types(&mut document);
        }
        allow_nulls(&mut document);
        let mut description = Description { document, validators: HashMap::new(), faults: BTreeSet::new() };
        for (asked, answer) in server.exchanges().into_iter().filter(|(asked, _)| asked.path.starts_with("/rest/")) {
            let path = asked.path.strip_prefix(start).unwrap();
            assert!(answer.status == 401 || description.check(path, &asked, &answer), "{path} is not in {file}");
        }
        assert!(description.faults.is_empty(), "{file}: {:#?}", description.faults);
    }
}

/// Data Center's description was generated from Java. It calls any value an object, and gives three lists as one item.
fn mend_javas_types(document: &mut Value) {
    fn allow_any_value(value: &mut Value) {
        if value["type"] == "object" && value["properties"].is_null() && value["additionalProperties"].is_null() {
            *value = json!({});
        }
        value.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).for_each(allow_any_value);
    }
    allow_any_value(&mut document["components"]["schemas"]);
    for (path, method) in [
        ("/api/2/project/{projectIdOrKey}/statuses", "get"),
        ("/api/2/user/assignable/search", "get"),
        ("/api/2/issue/{issueIdOrKey}/attachments", "post"),
    ] {
        let schema = &mut document["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"];
        *schema = json!({ "type": "array", "items": schema.take() });
    }
}

struct Description {
    document: Value,
    validators: HashMap<String, Validator>,
    faults: BTreeSet<String>,
}

impl Description {
    /// Returns false if the description has no such operation.
    fn check(&mut self, path: &str, asked: &Asked, answer: &Answer) -> bool {
        let method = asked.method.to_lowercase();
        let mut paths = self.document["paths"].as_object().unwrap().iter();
        let found = paths
            .find_map(|(template, item)| Some((template.clone(), item.get(&method)?.clone(), fit(template, path)?)));
        let Some((template, operation, in_path)) = found else { return false };
        let what = format!("{method} {template}");

        let described: Vec<_> =
            operation["parameters"].as_array().into_iter().flatten().map(|item| self.resolve(item)).collect();
        for (name, text) in in_path.into_iter().chain(asked.parameters()) {
            let schema = described.iter().find(|item| item["name"] == name).map(|item| self.resolve(&item["schema"]));
            let schema = schema.unwrap_or_else(|| panic!("{what} has no parameter {name}"));
            let number = text.parse::<u64>().ok().filter(|_| schema["type"] == "integer");
            let value = if schema["type"] == "array" { text.split(',').collect() } else { json!(text) };
            self.validate(&what, &schema, &number.map_or(value, Value::from));
        }
        if let Some((kind, _)) = asked.header("content-type").split_once("; boundary") {
            assert!(operation["requestBody"]["content"][kind].is_object(), "{what} takes no form");
        } else if !asked.body.is_empty() {
            let schema = &self.resolve(&operation["requestBody"]["content"]["application/json"]["schema"]);
            self.validate(&what, schema, &asked.json());
            for field in asked.json().as_object().unwrap().keys() {
                let mut forms = schema["oneOf"].as_array().into_iter().flatten().chain([schema]);
                assert!(forms.any(|form| form["properties"].get(field).is_some()), "{what} takes no {field}");
            }
        }
        let response = self.resolve(&operation["responses"][answer.status.to_string()]);
        // Any operation can give these statuses, but the description lists them only for some.
        assert!(response.is_object() || matches!(answer.status, 304 | 404), "{what} does not give {}", answer.status);
        if let Some(schema) = response.pointer("/content/application~1json/schema").filter(|_| !answer.body.is_empty())
        {
            self.validate(&format!("{what} {}", answer.status), schema, &serde_json::from_slice(&answer.body).unwrap());
        }
        true
    }

    fn resolve(&self, value: &Value) -> Value {
        value["$ref"].as_str().map_or(value, |path| self.document.pointer(&path[1..]).unwrap()).clone()
    }

    fn validate(&mut self, what: &str, schema: &Value, value: &Value) {
        let validator = self.validators.entry(schema.to_string()).or_insert_with(|| {
            let whole =
                json!({ "allOf": [schema], "components": { "schemas": self.document["components"]["schemas"] } });
            jsonschema::draft4::new(&whole).unwrap()
        });
        self.faults
            .extend(validator.iter_errors(value).map(|error| format!("{what} at {}: {error}", error.instance_path())));
    }
}

/// Returns the values of the template's parameters if the path matches it.
fn fit(template: &str, path: &str) -> Option<Vec<(String, String)>> {
    let mut values = Vec::new();
    for (wanted, given) in template.split('/').zip(path.split('/')) {
        match wanted.strip_prefix('{') {
            Some(name) => values.push((name.trim_end_matches('}').into(), given.into())),
            None if wanted == given => {}
            None => return None,
        }
    }
    (template.matches('/').count() == path.matches('/').count()).then_some(values)
}

/// Rewrites OpenAPI's `nullable`, which JSON Schema does not have.
fn allow_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(allow_nulls),
        Value::Object(fields) => fields.values_mut().for_each(allow_nulls),
        _ => {}
    }
    if value["nullable"] == true {
        *value = json!({ "anyOf": [{ "type": "null" }, value.take()] });
    }
}
