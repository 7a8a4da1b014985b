//! A part of JQL: clauses joined by `AND`, and an order by the time of creation. Anything else is an error, as in Jira.

use super::store::{Issue, Store, account, number_of};

/// Gives the numbers of the issues that are found.
pub fn search(store: &Store, jql: &str) -> Result<Vec<usize>, String> {
    let (clauses, order) = jql.split_once(" ORDER BY ").unwrap_or((jql, "created DESC"));
    let mut found = Vec::from_iter(1..=store.issues.len());
    for clause in clauses.split(" AND ") {
        holds(store, &Issue::default(), clause)?;
        found.retain(|number| holds(store, &store.issues[number - 1], clause) == Ok(true));
    }
    match order {
        "created ASC" => Ok(found),
        "created DESC" => Ok(found.into_iter().rev().collect()),
        _ => Err(format!("Not able to sort using field '{order}'.")),
    }
}

fn holds(store: &Store, issue: &Issue, clause: &str) -> Result<bool, String> {
    let wrong = || format!("Error in the JQL Query: {clause}");
    let [field, operator, value] = Vec::from_iter(clause.splitn(3, ' ')).try_into().map_err(|_| wrong())?;
    let text = || serde_json::from_str::<String>(value).map_err(|_| wrong());
    Ok(match (field.trim_matches('"'), operator) {
        ("project", "=") => text()? == "SHOP",
        ("labels", "=") => issue.labels.contains(&text()?),
        ("assignee", "=") => issue.assignee.as_ref().map(|user| account(store.kind, user)) == Some(text()?),
        ("creator", "=") if value == "currentUser()" => issue.author == "atta",
        ("parent", "=") => issue.parent == number_of(&text()?),
        ("priority", "=") => text()? == "High",
        ("status", "in") => {
            let mut ids = value.trim_matches(['(', ')']).split(", ");
            !issue.status.is_empty() && ids.any(|id| id == store.status_of(issue).to_string())
        }
        ("text", "~") if !text()?.contains(['[', '*', '"']) => {
            format!("{} {}", issue.title, issue.body).contains(&text()?)
        }
        _ => return Err(wrong()),
    })
}
