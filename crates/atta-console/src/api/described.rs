//! Registers each route together with its OpenAPI description, so that the two cannot differ.

use std::sync::Arc;

use atta_text::{headline, suggest};
use axum::extract::Query;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::{StatusCode, Uri};
use axum::routing::{get, post};
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::app::App;
use crate::request::{Caller, Refusal, Reply};

const ROOT: &str = "/api/v1";
/// The outcome of a slow action is under this path.
pub(crate) const PENDING: &str = "/api/v1/pending";

/// These are about the whole colony, so they need no repository.
const COLONY_WIDE: [&str; 2] = ["/repos", "/pause"];

/// Returns a name such as `postRunsByIdAnswer`, from which a generated client names its method.
fn operation_id(method: &str, path: &str) -> String {
    let path = path.replace("{id}", "by/id");
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.split_at_checked(1));
    words.fold(method.to_owned(), |name, (first, rest)| name + &first.to_uppercase() + rest)
}

/// The query parameters that a route takes.
#[derive(Clone)]
struct Parameters {
    names: Arc<[String]>,
    needs_repo: bool,
}

impl Parameters {
    fn new(path: &str, own: impl Iterator<Item = String>) -> Self {
        Self { names: own.chain(["repo".to_owned()]).collect(), needs_repo: !COLONY_WIDE.contains(&path) }
    }

    /// A mistyped name is refused, because leaving it out could answer for, or act on, something else.
    fn check(&self, caller: &Caller, uri: &Uri) -> Reply<()> {
        let given = || url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).map(|(name, _)| name);
        let (message, hint) = match given().find(|name| !self.names.iter().any(|known| known == name)) {
            Some(name) => {
                let name = headline(&name, 60);
                (say!("console.unknown_parameter", name), suggest(&name, self.names.iter().map(String::as_str)))
            }
            None if self.needs_repo && caller.repositories().nth(1).is_some() && !given().any(|it| it == "repo") => {
                (say!("console.needs_repository"), say!("console.no_such_repository_hint"))
            }
            None => return Ok(()),
        };
        Err(Refusal::new(StatusCode::BAD_REQUEST, message, &hint))
    }
}

fn refuse_body(rejection: JsonRejection) -> Refusal {
    match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Refusal::new(status, say!("console.body_too_large", bytes = crate::request::MAX_BODY_BYTES), "")
        }
        status => Refusal::new(status, rejection.body_text(), &say!("console.bad_body_hint")),
    }
}

pub(super) struct Api {
    router: Router<Arc<App>>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Api {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    fn describe<R: JsonSchema>(
        &mut self,
        method: &str,
        path: &str,
        summary: &str,
        mut parameters: Vec<Value>,
    ) -> &mut Value {
        let text = json!({"type": "string"});
        parameters.push(json!({"name": "repo", "in": "query", "schema": text, "description": "The repository. It is needed if the colony serves several."}));
        parameters.extend(
            path.contains("{id}").then(|| json!({"name": "id", "in": "path", "required": true, "schema": text})),
        );
        let error = json!({"type": "object", "properties": {"message": text, "hint": text}});
        let refusal = json!({"type": "object", "required": ["errors"], "properties": {"errors": {"type": "array", "items": error}, "waiting_for": text}});
        let reply = |description: &str, schema: Value| json!({"description": description, "content": {"application/json": {"schema": schema}}});
        let responses = json!({"200": reply("The request succeeded.", self.schemas.subschema_for::<R>().to_value()), "default": reply("The request was refused or failed.", refusal)});
        parameters.push(json!({"name": "Prefer", "in": "header", "schema": text, "description": "With `wait=SECONDS`, a request that takes longer is answered with what it waits for."}));
        self.paths[path][method] = json!({"operationId": operation_id(method, path), "summary": summary, "parameters": parameters, "responses": responses});
        &mut self.paths[path][method]
    }

    pub fn get<Q, R, F>(mut self, path: &str, summary: &str, read: fn(Caller, Q) -> F) -> Self
    where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema + 'static,
        F: Future<Output = Reply<R>> + Send + 'static,
    {
        let schema = Q::json_schema(&mut self.schemas).to_value();
        let required = |name: &String| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameters = Parameters::new(path, fields.clone().map(|(name, _)| name.clone()));
        self.describe::<R>(
            "get",
            path,
            summary,
            fields
                .map(|(name, own)| json!({"name": name, "in": "query", "required": required(name), "schema": own}))
                .collect(),
        );
        let handler = move |caller: Caller, uri: Uri, query: Result<Query<Q>, QueryRejection>| async move {
            parameters.check(&caller, &uri)?;
            read(caller, query.map_err(|rejection| Refusal::new(rejection.status(), rejection.body_text(), ""))?.0)
                .await
                .map(Json)
        };
        Self { router: self.router.route(&format!("{ROOT}{path}"), get(handler)), ..self }
    }

    pub fn post<B, R, F>(mut self, path: &str, summary: &str, act: fn(Caller, B) -> F) -> Self
    where
        B: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema + 'static,
        F: Future<Output = Reply<R>> + Send + 'static,
    {
        let body =
            json!({"required": true, "content": {"application/json": {"schema": self.schemas.subschema_for::<B>()}}});
        let key = json!({"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}, "description": "A start or a command for a run acts once, however often you send it with the same key."});
        let described = self.describe::<R>("post", path, summary, vec![key]);
        described["requestBody"] = body;
        described["responses"]["202"] = json!({"description": "The action goes on. `waiting_for` says what it waits for, and a GET of the `Location` gives its outcome."});
        let parameters = Parameters::new(path, std::iter::empty());
        let handler = move |caller: Caller, uri: Uri, body: Result<Json<B>, JsonRejection>| async move {
            parameters.check(&caller, &uri)?;
            act(caller, body.map_err(refuse_body)?.0).await.map(Json)
        };
        Self { router: self.router.route(&format!("{ROOT}{path}"), post(handler)), ..self }
    }

    pub fn finish(mut self) -> Router<Arc<App>> {
        let description = json!({
            "openapi": "3.1.0",
            "info": {"title": "atta", "version": env!("CARGO_PKG_VERSION")},
            "servers": [{"url": ROOT}],
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": self.schemas.take_definitions(true)},
        });
        let description: Arc<str> = description.to_string().into();
        self.router.route(
            &format!("{ROOT}/openapi.json"),
            get(move || async move { ([("content-type", "application/json")], description.to_string()) }),
        )
    }
}
