//! The arguments of the tools. Their comments are what a model reads.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// Markdown with a title, the goal and acceptance criteria; or a ticket's URL alone.
    pub task: String,
    /// relay (the default), quick, solo, resolve, plan, investigate, or one of the repository's own.
    pub flow: Option<String>,
    /// The branch or commit to start from. The repository's usual base is the default.
    pub base: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// running, waiting, done, stopped, failed or cancelled.
    pub state: Option<String>,
    /// 20 by default.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    /// The run's id, or the start of it.
    pub run: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub run: String,
    /// The user's answer, in their words.
    pub text: String,
    /// The run's `halts` as you saw it, so that this cannot answer a later question.
    pub halt: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steer {
    pub run: String,
    /// What the user wants the run to know, in their words.
    pub text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// 20 by default.
    pub top: Option<usize>,
    /// file, function, endpoint, sql or any other.
    pub scope: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Investigate {
    /// A ticket's URL alone, or the bug report in Markdown.
    pub report: String,
    /// The branch or commit to read.
    pub base: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The requirement in Markdown, or a ticket's URL alone.
    pub task: String,
    /// The branch or commit to read.
    pub base: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revise {
    pub run: String,
    /// What the user wants changed, in their words.
    pub text: String,
    /// Only these roles take part. By default, atta chooses the reviewers.
    pub roles: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    pub run: String,
    /// The `next_offset` of an earlier call, for the rest of a long diff.
    pub offset: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    /// Without it, the cost is that of all runs of the repository.
    pub run: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    pub run: String,
    /// The longest time to wait, at most 3600. The default is 3600 if the client takes progress, and otherwise 50.
    pub seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    /// A location, a run's id, or the URL or number of an issue or a pull request.
    pub thing: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    pub run: String,
    /// Only this step, or this role.
    pub step: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}
