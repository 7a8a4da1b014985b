//! Orders that people give in comments, such as `/atta answer In the API.`

use atta_text::{fold, suggest};
use atta_wire::command::Action;
use atta_wire::{Answer, Approve, Cancel, Problem, Remark, Resume, Revision};

const WORDS: [&str; 5] = ["answer", "approve", "revise", "resume", "cancel"];

fn first_word(text: &str) -> (String, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (fold(word), rest.trim())
}

/// What follows `/atta`, which must begin the first line that is no quotation.
fn order_in(comment: &str) -> Option<&str> {
    let quoted =
        comment.split_inclusive('\n').take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('>'));
    let (word, rest) = first_word(&comment[quoted.map(str::len).sum()..]);
    (word == "/atta").then_some(rest)
}

pub fn is_order(comment: &str) -> bool {
    order_in(comment).is_some()
}

pub(crate) fn parse(remark: &Remark) -> Option<Result<Action, Problem>> {
    let (word, rest) = first_word(order_in(&remark.text)?);
    let (next, after) = first_word(rest);
    Some(Ok(match word.trim_end_matches(':') {
        "answer" => Action::Answer(Answer { text: rest.to_owned() }),
        "approve" => Action::Approve(Approve { choice: next, text: after.to_owned() }),
        "resume" => Action::Resume(Resume::default()),
        "cancel" => Action::Cancel(Cancel {}),
        "revise" => {
            let (roles, text) = match next.strip_prefix("--roles") {
                Some("") => first_word(after),
                Some(roles) => (roles.trim_start_matches('=').to_owned(), after),
                None => (String::new(), rest),
            };
            let roles = roles.split([',', '、']).filter(|role| !role.is_empty()).map(str::to_owned).collect();
            Action::Revise(Revision { roles, remarks: vec![Remark { text: text.to_owned(), ..remark.clone() }] })
        }
        _ => return Some(Err(Problem::new("atta knows no such order", suggest(&word, WORDS)))),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<Action> {
        parse(&Remark { text: text.to_owned(), ..Remark::default() }).map(Result::unwrap)
    }

    #[test]
    fn an_order_is_read_as_people_type_it_and_not_from_a_quotation() {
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
            (revision.roles.join(" "), revision.remarks[0].text.as_str()),
            ("artist critic".into(), "Rename it.")
        );
    }
}
