//! Something that a run writes to a forge, a tracker or chat.

use atta_wire::write::Kind;
use atta_wire::{CommentPlace, NewComment};

use super::write_key::WriteKey;

/// A write is pending until this version of its key has been delivered.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub key: WriteKey,
    /// This is empty for a write that is made once and never updated.
    pub version: String,
    pub kind: Kind,
}

impl Write {
    pub(crate) fn new(key: WriteKey, kind: Kind) -> Self {
        Self { key, version: String::new(), kind }
    }

    pub(crate) fn comment(key: WriteKey, place: CommentPlace, body: String) -> Self {
        Self::new(key, Kind::Comment(NewComment { place: place.into(), body }))
    }

    pub(crate) fn with_version(self, version: String) -> Self {
        Self { version, ..self }
    }

    /// Returns `None` for a kind of write that this version does not know.
    pub(crate) fn from_stored(write: &atta_wire::Write) -> Option<Self> {
        Some(Self { key: WriteKey::parse(&write.key), version: write.version.clone(), kind: write.kind.clone()? })
    }
}

impl From<Write> for atta_wire::Write {
    fn from(Write { key, version, kind }: Write) -> Self {
        Self { key: key.to_string(), version, kind: Some(kind), delivered_to: Vec::new() }
    }
}
