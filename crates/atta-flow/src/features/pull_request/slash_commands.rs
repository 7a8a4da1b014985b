//! Reads the commands that people give in comments, such as `/atta answer In the API.`

use atta_text::{english, fold, suggest};
use atta_wire::command::Action;
use atta_wire::{Answer, Approve, Cancel, Comment, Problem, Resume, Revision, State, Steer};

use crate::model::Halt;

const WORDS: [&str; 7] = ["answer", "approve", "revise", "steer", "resume", "cancel", "help"];
/// The edge passes a plain reply to atta's question on as this command, so that its author learns how to give an order.
pub const PLAIN_REPLY: &str = "/atta help with my reply";

fn first_word(text: &str) -> (String, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (fold(word), rest.trim())
}

/// Returns what follows `/atta`, which must begin the first line that is not a quotation.
fn command_in(comment: &str) -> Option<&str> {
    let quoted =
        comment.split_inclusive('\n').take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('>'));
    let (word, rest) = first_word(&comment[quoted.map(str::len).sum()..]);
    (word == "/atta").then_some(rest)
}

/// Returns the commands that continue a run from this halt, as Markdown.
pub(crate) fn fitting(halt: &Halt) -> Vec<String> {
    let mut commands: Vec<String> = match halt.choices.as_slice() {
        [_] => vec!["`/atta approve`".to_owned()],
        choices => choices.iter().map(|choice| format!("`/atta approve {choice}`")).collect(),
    };
    commands.extend(halt.takes_text.then(|| "`/atta answer …`".to_owned()));
    commands.extend([State::Stopped, State::Failed].contains(&halt.state).then(|| "`/atta resume`".to_owned()));
    commands
}

pub(super) fn asks_for_help(comment: &str) -> bool {
    is_slash_command(comment) && ["", "help"].contains(&name_in(comment).as_str())
}

pub(super) fn is_reply(comment: &str) -> bool {
    ["answer", "approve"].contains(&name_in(comment).as_str())
}

pub fn is_slash_command(comment: &str) -> bool {
    command_in(comment).is_some()
}

/// Returns the command's name, such as `answer`.
pub(super) fn name_in(comment: &str) -> String {
    first_word(command_in(comment).unwrap_or_default()).0.trim_end_matches(':').to_owned()
}

pub(crate) fn parse(comment: &Comment) -> Option<Result<Action, Problem>> {
    let (word, rest) = (name_in(&comment.text), first_word(command_in(&comment.text)?).1);
    let (next, after) = first_word(rest);
    Some(Ok(match word.as_str() {
        "answer" => Action::Answer(Answer { text: rest.to_owned() }),
        "approve" => Action::Approve(Approve { choice: next, text: after.to_owned() }),
        "steer" => Action::Steer(Steer { text: rest.to_owned() }),
        "resume" => Action::Resume(Resume::default()),
        "cancel" => Action::Cancel(Cancel::default()),
        "revise" => {
            let (roles, text) = match next.strip_prefix("--roles") {
                Some("") => first_word(after),
                Some(roles) => (roles.trim_start_matches('=').to_owned(), after),
                None => (String::new(), rest),
            };
            let roles = roles.split([',', '、']).filter(|role| !role.is_empty()).map(str::to_owned).collect();
            Action::Revise(Revision { roles, comments: vec![Comment { text: text.to_owned(), ..comment.clone() }] })
        }
        // `text::refusal` has the words, which depend on the run.
        "" | "help" => return Some(Err(Problem::default())),
        _ => return Some(Err(Problem::new(english!("refusal.unknown_slash_command"), suggest(&word, WORDS)))),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<Action> {
        parse(&Comment { text: text.to_owned(), ..Comment::default() }).map(Result::unwrap)
    }

    #[test]
    fn a_command_is_read_as_people_type_it_and_not_from_a_quotation() {
        let answer = Some(Action::Answer(Answer { text: "API で。".into() }));
        for text in [
            "/atta answer API で。",
            "\r\n> Where?\r\n\r\n/Atta Answer:\r\nAPI で。\r\n",
            "／ａｔｔａ　answer　API で。",
        ] {
            assert_eq!(read(text), answer, "{text}");
        }
        assert_eq!([read("> /atta cancel"), read("Try /atta cancel"), read("/attack")], [None, None, None]);
        let Some(Action::Revise(revision)) = read("/atta revise --roles artist,critic Rename it.") else { panic!() };
        assert_eq!(
            (revision.roles.join(" "), revision.comments[0].text.as_str()),
            ("artist critic".into(), "Rename it.")
        );
    }
}
