//! Validates atta's GraphQL against GitHub's published schema.

use std::collections::BTreeSet;
use std::process::Command;

use atta_testbed::{MockForge, have, tools};
use serde_json::Value;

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
