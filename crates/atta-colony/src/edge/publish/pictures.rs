//! Uploads the pictures of a write, and puts their addresses into its text.

use anyhow::Result;
use atta_connectors::forge::Topic;
use atta_flow::features::evidence::pairs::placeholder;
use atta_text::english;
use atta_wire::Attachment;

use crate::edge::comments::Comments;
use crate::queue::attempt::ActiveAttempt;

/// Returns the text with a dash in place of each picture.
pub(super) fn without(text: &str, pictures: &[Attachment]) -> String {
    pictures.iter().fold(text.to_owned(), |text, picture| text.replace(&placeholder(picture), "—"))
}

/// `earlier` is the text that this one replaces. A picture that it shows already is not uploaded again.
pub(super) async fn put_in(
    attempt: &ActiveAttempt,
    on: Comments<'_>,
    text: &str,
    pictures: &[Attachment],
    earlier: &str,
) -> Result<String> {
    let mut text = text.to_owned();
    for picture in pictures {
        let start = format!("![{}](", picture.name);
        let target = match earlier.split_once(&start).and_then(|(_, rest)| rest.split_once(')')) {
            Some((known, _)) => Some(known.to_owned()),
            None => upload(attempt, on, picture).await?,
        };
        if let Some(target) = target {
            text = text.replace(&placeholder(picture), &format!("{start}{target})"));
        }
    }
    Ok(without(&text, pictures))
}

async fn upload(attempt: &ActiveAttempt, on: Comments<'_>, picture: &Attachment) -> Result<Option<String>> {
    let Some(bytes) = attempt.worker.bus.blob_if_kept(&picture.blob).await? else { return Ok(None) };
    let (target, place) = match on {
        Comments::Pull(forge, number) => {
            (forge.add_picture(Topic::Pull(number), &picture.name, &bytes).await?, "the forge")
        }
        Comments::Ticket(tracker, id) => (tracker.add_picture(id, &picture.name, &bytes).await?, "the tracker"),
    };
    attempt.note(target.is_none().then(|| english!("attachment.picture_not_shown", place)));
    Ok(target)
}
