//! Puts attached files and files of the evidence where a role can open them, in formats that models read.
//!
//! Anyone may have made such a file, so only `convert.sh` parses it, in the sandbox and within limits.

use std::time::{Duration, Instant};

use anyhow::Result;
use atta_sandbox::{Bounds, Process, files};
use atta_screen::personal::Mask;
use atta_text::{Media, decode_lossy, ending_of, english, slug};
use atta_wire::{Attachment, Brief, Task};

use super::checks::output::drain;
use super::workspace::Workspace;
use crate::queue::attempt::ActiveAttempt;

const SCRIPT: &str = include_str!("convert.sh");
const NO_CONVERTER: i32 = 3;
const MEGAPIXELS: u32 = 64;
const FRAMES: u32 = 6;
const PAGES: u32 = 3;
const LONGEST: Duration = Duration::from_secs(30);
const LONGEST_FOR_ALL: Duration = Duration::from_secs(120);
/// Model providers accept no larger image.
const READABLE_BYTES: usize = 5 << 20;
const READABLE_SIDE: u32 = 8000;

#[derive(Default)]
pub(super) struct Exhibits {
    /// The name and path of each file.
    pub files: Vec<(String, String)>,
    /// A note for each file that could not be converted.
    pub unread: Vec<String>,
}

/// A file for the role: its name, the ending of its path, and its content.
type Readable = (String, String, Vec<u8>);

pub(super) async fn lay_out(attempt: &ActiveAttempt, workspace: &Workspace, brief: &Brief) -> Result<Exhibits> {
    let reported = brief.task.iter().filter_map(Task::bug_report).flat_map(|report| &report.attachments);
    let attached = reported.chain(brief.task.iter().chain(&brief.unit).flat_map(|task| &task.attachments));
    let (mut exhibits, converter) = (Exhibits::default(), Converter { attempt, workspace, began: Instant::now() });
    for Attachment { name, blob, .. } in attached.chain(&brief.evidence_files) {
        let readable = match attempt.worker.bus.blob_if_kept(blob).await? {
            Some(bytes) => converter.readable(name, bytes).await?,
            None => Err(english!("storage.output_expired")),
        };
        match readable {
            Ok(readable) => {
                for (name, ending, bytes) in readable {
                    let path = workspace.scratch.join(format!("attachment-{}.{ending}", exhibits.files.len() + 1));
                    std::fs::write(&path, bytes)?;
                    exhibits.files.push((name, path.display().to_string()));
                }
            }
            Err(cause) => exhibits.unread.push(english!("attachment.unread", name, cause)),
        }
    }
    Ok(exhibits)
}

/// Returns the script's word for the kind, ffmpeg's name for the format, and the program that a worker needs.
fn treatment(media: Media) -> [&'static str; 3] {
    let (picture, recording) = (|format| ["picture", format, "ffmpeg"], |format| ["recording", format, "ffmpeg"]);
    match media {
        Media::Png => picture("png_pipe"),
        Media::Jpeg => picture("jpeg_pipe"),
        Media::Gif => picture("gif"),
        Media::Webp => picture("webp_pipe"),
        Media::Bmp => picture("bmp_pipe"),
        Media::Tiff => picture("tiff_pipe"),
        Media::Heic => ["heic", "", "heif-convert"],
        Media::QuickTime => recording("mov"),
        Media::Matroska => recording("matroska"),
        Media::Avi => recording("avi"),
        Media::Pdf => ["pdf", "", "pdftotext"],
    }
}

struct Converter<'a> {
    attempt: &'a ActiveAttempt,
    workspace: &'a Workspace,
    began: Instant,
}

impl Converter<'_> {
    /// The inner error says why the role cannot have the file.
    async fn readable(&self, name: &str, bytes: Vec<u8>) -> Result<Result<Vec<Readable>, String>> {
        let Some(media) = Media::of(&bytes) else {
            let ending = Some(slug(&ending_of(name), 8)).filter(|own| !own.is_empty() && own.is_ascii());
            return Ok(Ok(vec![(name.to_owned(), ending.unwrap_or("txt".to_owned()), bytes)]));
        };
        let (input, tmp) = (self.workspace.scratch.join("original"), self.workspace.sandbox.tmp());
        let folder = files::make_way(tmp, "atta-converted")?;
        std::fs::create_dir(&folder)?;
        std::fs::write(&input, &bytes)?;
        let [kind, format, program] = treatment(media);
        let mut arguments = vec![kind.to_owned(), format.to_owned()];
        arguments.extend([&input, &folder].map(|path| path.display().to_string()));
        arguments.extend([MEGAPIXELS * 1_000_000, FRAMES, PAGES].map(|number| number.to_string()));
        let (status, last_line) = self.run(&arguments).await?;

        let fits = |side: &str| side.parse().is_ok_and(|side: u32| side <= READABLE_SIDE);
        let ending = media.picture_ending().or((media == Media::Pdf).then_some("pdf"));
        let whole = ending.filter(|_| bytes.len() <= READABLE_BYTES).map(|own| vec![(name.into(), own.into(), bytes)]);
        let damaged = || english!("attachment.not_converted", megapixels = MEGAPIXELS);
        let readable = match (status, whole) {
            // A picture that has been read without a fault needs no change.
            (Some(0), Some(whole)) if kind == "picture" && last_line.split(',').take(2).all(fits) => Ok(whole),
            (Some(0), _) => Some(self.results(name, &folder)?).filter(|all| !all.is_empty()).ok_or_else(damaged),
            (Some(NO_CONVERTER), whole) => whole.ok_or_else(|| english!("attachment.no_converter", program)),
            (Some(_), _) => Err(damaged()),
            (None, _) => Err(english!(
                "attachment.no_time",
                seconds = LONGEST.as_secs(),
                all_seconds = LONGEST_FOR_ALL.as_secs()
            )),
        };
        [input, folder].iter().try_for_each(|path| files::remove(path))?;
        Ok(readable)
    }

    /// Returns the exit status, which is `None` if the script did not end by itself, and the last line of its output.
    async fn run(&self, arguments: &[String]) -> Result<(Option<i32>, String)> {
        let (total, mut last_line) = (LONGEST.min(LONGEST_FOR_ALL.saturating_sub(self.began.elapsed())), String::new());
        if total.is_zero() {
            return Ok((None, last_line));
        }
        let launch = self.workspace.shell(SCRIPT, arguments, self.workspace.sandbox.tmp());
        let mut process = Process::spawn(launch, Bounds { total, silence: total, ..self.attempt.bounds() })?;
        let exit = drain(&mut process, |line| line.clone_into(&mut last_line)).await;
        Ok((exit.ok(), last_line))
    }

    /// The script's name for a result says which part of the file it is, such as `page-1`.
    fn results(&self, name: &str, folder: &std::path::Path) -> Result<Vec<Readable>> {
        let names = folder.read_dir()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let read = |file: String| {
            let ((part, ending), bytes) = (file.rsplit_once('.')?, files::read(folder, &file, READABLE_BYTES).ok()?);
            let masked = |text: &str| Mask::of(&[], &[]).apply(&self.attempt.secrets().mask(text)).into_bytes();
            let bytes = if ending == "txt" { masked(&decode_lossy(&bytes)) } else { bytes };
            let part = part.replace("-000", " ").replace('-', " ");
            Some((english!("attachment.part", name, part), slug(ending, 3), bytes))
        };
        Ok(std::collections::BTreeSet::from_iter(names)
            .into_iter()
            .take(2 * FRAMES as usize)
            .filter_map(read)
            .collect())
    }
}
