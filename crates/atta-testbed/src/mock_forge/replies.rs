//! Refusals and pages, as both forges give them.

use serde_json::{Value, json};

use super::world::{Dialect, World};
use crate::{Answer, Asked, REPO};

pub fn refusal(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({ "message": message }))
}

pub fn page(world: &World, asked: &Asked, items: impl IntoIterator<Item = Value>) -> Answer {
    wrapped_page(world, asked, items.into_iter().collect(), |items| json!(items))
}

pub fn wrapped_page(world: &World, asked: &Asked, items: Vec<Value>, wrap: impl Fn(&[Value]) -> Value) -> Answer {
    let number =
        |name| asked.parameter(name).and_then(|value| value.parse::<usize>().ok()).filter(|number| *number > 0);
    let usual = if world.dialect == Dialect::Github { 30 } else { 20 };
    let (size, page) =
        (number("per_page").unwrap_or(usual).min(world.page_size.unwrap_or(100)), number("page").unwrap_or(1));
    let answer = Answer::json(200, wrap(items.chunks(size).nth(page - 1).unwrap_or_default()));
    if items.len() <= page * size {
        return answer;
    }
    let kept: String =
        asked.query.split('&').filter(|pair| !pair.starts_with("page=")).map(|pair| format!("{pair}&")).collect();
    let path = asked.path.replace(&format!("/repos/{REPO}/"), "/repositories/1/");
    let link = |page, rel| format!("<{}{path}?{kept}page={page}>; rel=\"{rel}\"", world.url);
    answer.with("link", format!("{}, {}", link(items.len().div_ceil(size), "last"), link(page + 1, "next")))
}
