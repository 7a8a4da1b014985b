//! Validates atta's GraphQL against the published schemas of GitHub and Linear.

use std::collections::BTreeSet;
use std::process::Command;

use atta_testbed::{Answer, Asked, KeyedKind, MockForge, have, tools};
use serde_json::{Value, json};

use crate::contract;

/// Prints the schema's complaints about each argument, as one line of JSON.
const VALIDATE: &str = "import { validate } from '@octokit/graphql-schema';
console.log(JSON.stringify(process.argv.slice(1).flatMap(text => validate(text).map(error => error.message))));";

fn complaints(documents: impl IntoIterator<Item = String>) -> Value {
    let mut node = Command::new("node");
    node.args(["--input-type=module", "-e", VALIDATE]).args(documents).current_dir(tools().join("graphql"));
    let output = node.output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[tokio::test]
async fn each_document_fits_githubs_schema() {
    if !have("GitHub's GraphQL schema", tools().join("graphql/pinned").exists()) {
        return;
    }
    let host = MockForge::github();
    host.set_page_size(2);
    contract::check(&host).await;
    // The token of a workflow has no user, so atta asks GraphQL for its name.
    host.forbid("/user");
    crate::forge(&host).me().await.unwrap();
    let asked = host.exchanges().into_iter().filter(|(asked, _)| asked.path.ends_with("/graphql"));
    let documents = BTreeSet::from_iter(asked.map(|(asked, _)| asked.json()["query"].as_str().unwrap().to_owned()));
    assert_eq!(documents.len(), 7, "{documents:#?}");
    let wrong = "query { viewer { logon } }".to_owned();
    let found = complaints(documents.into_iter().chain([wrong]));
    assert!(matches!(found.as_array().unwrap().as_slice(), [only] if only.to_string().contains("logon")), "{found}");
}

/// Runs each request against the schema, with the mock's data. That checks the document, its variables and the reply.
const EXECUTE: &str = "import { buildSchema, graphqlSync } from 'graphql'; import { readFileSync } from 'fs';
const [schemaFile, exchangesFile] = process.argv.slice(1).map(file => readFileSync(file, 'utf8'));
const schema = buildSchema(schemaFile), fieldResolver = (source, _, __, info) => source[info.path.key];
const faults = JSON.parse(exchangesFile).flatMap(([{ query, variables }, { data }]) => {
    const { errors } = graphqlSync({ schema, source: query, variableValues: variables, rootValue: data, fieldResolver });
    return (errors ?? []).map(error => error.message);
});
console.log(JSON.stringify([...new Set(faults)]));";

#[tokio::test]
#[ignore = "`make test-descriptions` runs it, because no package has Linear's schema"]
async fn linears_requests_and_replies_fit_its_schema() {
    let server = crate::trackers::keyed::exercise(KeyedKind::Linear).await;
    let read = |(asked, answer): (Asked, Answer)| Some([asked.json(), serde_json::from_slice(&answer.body).ok()?]);
    let mut exchanges =
        Vec::from_iter(server.exchanges().into_iter().filter_map(read).filter(|[_, reply]| reply["data"].is_object()));
    exchanges.push([json!({ "query": "{ viewer { logon } }" }), json!({})]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(exchanges).to_string()).unwrap();
    let mut node = Command::new("node");
    node.args(["--input-type=module", "-e", EXECUTE]).arg(crate::description("linear.graphql")).arg(file.path());
    let output = node.current_dir(tools().join("graphql")).output().unwrap();
    let found: Vec<String> = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert!(matches!(&found[..], [only] if only.contains("logon")), "{found:#?}");
}
