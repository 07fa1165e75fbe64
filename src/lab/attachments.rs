//! Keeps the pictures and texts that tests attach, under the digest of their content.
//!
//! A test names the file, and is not trusted. So the file has to lie where the test could write, and its kind is told from
//! its first bytes. What is neither a plain picture nor text is left out, and text has its secrets hidden.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::process::secrets::Redactor;
use crate::project::Project;
use crate::{files, text};

const FOLDER: &str = "attachments";
/// Of one run.
pub const MOST_ATTACHMENTS: usize = 200;
const MOST_PICTURE_BYTES: usize = 5 << 20;
const MOST_TEXT_BYTES: usize = 256 << 10;
/// The oldest files go once all have more.
const MOST_KEPT_BYTES: u64 = 500 << 20;
/// Each kind of picture: its extension, its media type, and bytes that it has at some place. SVG can hold scripts.
const PICTURES: [(&str, &str, usize, &[u8]); 5] = [
    ("png", "image/png", 0, b"\x89PNG\r\n\x1a\n"),
    ("jpg", "image/jpeg", 0, b"\xff\xd8\xff"),
    ("gif", "image/gif", 0, b"GIF8"),
    ("webp", "image/webp", 8, b"WEBPVP8"),
    ("bmp", "image/bmp", 0, b"BM"),
];

/// One file of one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// The id of the test, if that is known.
    pub test: Option<String>,
    pub name: String,
    /// Where the test has left it. Once it is kept, where it lies from the project's root.
    pub file: String,
}

impl Attachment {
    /// Of one that is kept.
    pub fn is_text(&self) -> bool {
        self.file.ends_with(".txt")
    }

    /// Those that `output` names as `[[ATTACHMENT|path]]`.
    pub fn named_in<'a>(output: &'a str, test: Option<&'a str>) -> impl Iterator<Item = Self> + 'a {
        output
            .split("[[ATTACHMENT|")
            .skip(1)
            .filter_map(move |rest| {
                let (file, _) = rest.lines().next()?.split_once("]]")?;
                Some(Self {
                    test: test.map(str::to_owned),
                    name: files::name(Path::new(file)),
                    file: file.to_owned(),
                })
            })
    }
}

/// Keeps those of `attachments` that lie in one of `folders`. A relative path starts from the first.
pub(super) fn keep(
    project: &Project,
    attachments: Vec<Attachment>,
    folders: &[&Path],
    redactor: &Redactor,
) -> Vec<Attachment> {
    let allowed = Vec::from_iter(
        folders
            .iter()
            .filter_map(|folder| folder.canonicalize().ok()),
    );
    let keep_one = |attachment: Attachment| {
        let path = folders
            .first()?
            .join(&attachment.file)
            .canonicalize()
            .ok()?;
        (path.is_file() && allowed.iter().any(|folder| path.starts_with(folder))).then_some(())?;
        let (extension, bytes) = shown(
            files::read_start(&path, MOST_PICTURE_BYTES as u64 + 1).ok()?,
            redactor,
        )?;
        let kept = project.runtime().join(format!(
            "{FOLDER}/{}.{extension}",
            &text::sha256(&bytes)[..32]
        ));
        files::write(&kept, bytes).ok()?;
        let file = project.show(&kept);
        let name = text::one_line(&redactor.redact(&attachment.name), 100);
        Some(Attachment {
            name,
            file,
            ..attachment
        })
    };
    let mut kept = Vec::from_iter(
        attachments
            .into_iter()
            .take(MOST_ATTACHMENTS)
            .filter_map(keep_one),
    );
    // A runner may print again what its helper has reported.
    let claimed = Vec::from_iter(
        kept.iter()
            .filter(|one| one.test.is_some())
            .map(|one| one.file.clone()),
    );
    kept.retain(|one| one.test.is_some() || !claimed.contains(&one.file));
    if !kept.is_empty() {
        prune(&project.runtime().join(FOLDER));
    }
    kept
}

/// The extension and content under which `bytes` may be shown, if they may.
fn shown(bytes: Vec<u8>, redactor: &Redactor) -> Option<(&'static str, Vec<u8>)> {
    if let Ok(text) = std::str::from_utf8(&bytes)
        && !text.contains('\0')
    {
        return (text.len() <= MOST_TEXT_BYTES)
            .then(|| ("txt", redactor.redact(text).into_bytes()));
    }
    let has = |at: usize, sign: &[u8]| bytes.get(at..).is_some_and(|rest| rest.starts_with(sign));
    let (extension, ..) = PICTURES.iter().find(|(.., at, sign)| has(*at, sign))?;
    (bytes.len() <= MOST_PICTURE_BYTES).then_some((extension, bytes))
}

/// The media type and content of the kept file whose path ends as `file` does.
pub fn read(project: &Project, file: &str) -> Option<(&'static str, Vec<u8>)> {
    let path = project
        .runtime()
        .join(FOLDER)
        .join(Path::new(file).file_name()?);
    let kind = PICTURES
        .iter()
        .find(|(extension, ..)| path.extension().is_some_and(|own| own == *extension));
    let media_type = kind.map_or("text/plain; charset=utf-8", |(_, media_type, ..)| {
        media_type
    });
    Some((media_type, std::fs::read(path).ok()?))
}

fn prune(folder: &Path) {
    let described = |path: PathBuf| {
        let file = path.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), path))
    };
    let mut all = Vec::from_iter(files::list(folder).into_iter().filter_map(described));
    all.sort();
    let mut total = 0;
    for (_, bytes, path) in all.iter().rev() {
        total += bytes;
        if total > MOST_KEPT_BYTES {
            let _ = files::remove(path);
        }
    }
}
