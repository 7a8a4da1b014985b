//! Something that a run writes to a forge, a tracker or chat.

use atta_wire::write::Kind;
use atta_wire::{Attachment, CommentPlace, NewComment};

use super::write_key::WriteKey;

/// A write is pending until this version of its key has been delivered.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub key: WriteKey,
    /// This is empty for a write that is made once and never updated.
    pub version: String,
    pub kind: Kind,
    /// The text has a placeholder for each of these.
    pub pictures: Vec<Attachment>,
}

impl Write {
    pub(crate) fn new(key: WriteKey, kind: Kind) -> Self {
        Self { key, version: String::new(), kind, pictures: Vec::new() }
    }

    pub(crate) fn comment(key: WriteKey, place: CommentPlace, body: String) -> Self {
        Self::new(key, Kind::Comment(NewComment { place: place.into(), body }))
    }

    pub(crate) fn with_version(self, version: String) -> Self {
        Self { version, ..self }
    }

    pub(crate) fn with_pictures(self, pictures: Vec<Attachment>) -> Self {
        Self { pictures, ..self }
    }

    /// Returns `None` for a kind of write that this version does not know.
    pub(crate) fn from_stored(write: &atta_wire::Write) -> Option<Self> {
        Some(Self {
            key: WriteKey::parse(&write.key),
            version: write.version.clone(),
            kind: write.kind.clone()?,
            pictures: write.pictures.clone(),
        })
    }
}

impl From<Write> for atta_wire::Write {
    fn from(Write { key, version, kind, pictures }: Write) -> Self {
        Self { key: key.to_string(), version, kind: Some(kind), pictures, delivered_to: Vec::new() }
    }
}
