//! Tells pictures, recordings and PDFs by their first bytes. A file's name says nothing certain.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Media {
    Png,
    Jpeg,
    Gif,
    Webp,
    Bmp,
    Tiff,
    /// AVIF has the same container, and counts as this too.
    Heic,
    /// This is `.mov` and `.mp4`.
    QuickTime,
    /// This is `.mkv` and `.webm`.
    Matroska,
    Avi,
    Pdf,
}

const ENDINGS: [&str; 18] = [
    "png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "heic", "heif", "avif", "mov", "mp4", "m4v", "mkv",
    "webm", "avi", "pdf",
];
const PICTURE_BRANDS: [&[u8]; 6] = [b"heic", b"heix", b"hevc", b"mif1", b"msf1", b"avif"];

/// Returns what follows the last dot of a file's name, in lower case.
pub fn ending_of(name: &str) -> String {
    name.rsplit_once('.').map_or("", |(_, ending)| ending).to_lowercase()
}

impl Media {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let has = |at: usize, sign: &[u8]| bytes.get(at..).is_some_and(|rest| rest.starts_with(sign));
        Some(match () {
            () if has(0, b"\x89PNG") => Self::Png,
            () if has(0, b"\xff\xd8\xff") => Self::Jpeg,
            () if has(0, b"GIF87a") || has(0, b"GIF89a") => Self::Gif,
            () if has(0, b"RIFF") && has(8, b"WEBP") => Self::Webp,
            () if has(0, b"RIFF") && has(8, b"AVI ") => Self::Avi,
            () if has(0, b"BM") && has(6, b"\0\0\0\0") => Self::Bmp,
            () if has(0, b"II*\0") || has(0, b"MM\0*") => Self::Tiff,
            () if has(4, b"ftyp") && PICTURE_BRANDS.iter().any(|brand| has(8, brand)) => Self::Heic,
            () if has(0, b"\0") && (has(4, b"ftyp") || has(4, b"moov") || has(4, b"wide")) => Self::QuickTime,
            () if has(0, b"\x1a\x45\xdf\xa3") => Self::Matroska,
            () if has(0, b"%PDF-") => Self::Pdf,
            () => return None,
        })
    }

    /// Returns true if a file of this name claims to be a picture, a recording or a PDF.
    pub fn is_named(name: &str) -> bool {
        ENDINGS.contains(&ending_of(name).as_str())
    }

    /// Returns the ending for a picture that all browsers and models take.
    pub fn picture_ending(self) -> Option<&'static str> {
        match self {
            Self::Png => Some("png"),
            Self::Jpeg => Some("jpg"),
            Self::Gif => Some("gif"),
            Self::Webp => Some("webp"),
            Self::Bmp | Self::Tiff | Self::Heic | Self::QuickTime | Self::Matroska | Self::Avi | Self::Pdf => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_decide_and_text_that_begins_alike_is_no_picture() {
        for (bytes, media) in [
            (&b"\0\0\0\x18ftypheic"[..], Some(Media::Heic)),
            (b"\0\0\0\x14ftypqt  ", Some(Media::QuickTime)),
            (b"RIFF\0\0\0\0WEBP", Some(Media::Webp)),
            (b"BMW sales are up", None),
            (b"Too wide a table", None),
            (b"", None),
        ] {
            assert_eq!(Media::of(bytes), media);
        }
        assert_eq!(["IMG_1.HEIC", "app.log", "png"].map(Media::is_named), [true, false, false]);
    }
}
