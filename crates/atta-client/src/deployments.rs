//! A deployment, as commands and webhooks show it. Scripts rely on this shape.

use atta_flow::model::RepoName;
use atta_wire::Deployment;
use serde::Serialize;

#[derive(Serialize)]
pub struct DeploymentView {
    pub repo: String,
    pub release: String,
    pub commit: Option<String>,
    pub service: Option<String>,
    pub environment: String,
    pub at: String,
    pub by: String,
}

impl DeploymentView {
    pub fn new(repo: &RepoName, Deployment { service, environment, release, commit, since, by }: Deployment) -> Self {
        let [commit, service] = [commit, service].map(|text| Some(text).filter(|text| !text.is_empty()));
        Self { repo: repo.to_string(), release, commit, service, environment, at: atta_flow::view::time(since), by }
    }
}
