//! Reads users' text files, writes ours so that a crash leaves the old or the new, and locks them. The system frees a
//! lock when its holder dies, so none can be stale.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Doing, Error, Result};

/// The most that a configuration file, manifest or task document may hold.
pub const MAX_BYTES: u64 = 8 << 20;

/// The text of a file with LF line ends, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let size = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Ok(metadata) if !metadata.is_file() => {
            return Err(Error::input(format!("{} is not a file", path.display())));
        }
        metadata => metadata.doing("read", path)?.len(),
    };
    if size > MAX_BYTES {
        let message = format!(
            "{} holds {size} bytes, and the limit is {MAX_BYTES}",
            path.display()
        );
        return Err(Error::input(message).remedy("move the bulk into another file and refer to it"));
    }
    decode(
        &fs::read(path).doing("read", path)?,
        &path.to_string_lossy(),
    )
    .map(Some)
}

/// Decodes UTF-8, or what a byte order mark announces.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(with_lf(&text)),
        Some(offset) => {
            let line = text[..offset].matches('\n').count() + 1;
            Err(
                Error::input(format!("{name}:{line}: this is not UTF-8 text"))
                    .remedy("save the file as UTF-8"),
            )
        }
    }
}

pub fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// `None` only if there is no such file. One that cannot be read is an error.
pub fn read_if_there(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        bytes => bytes.map(Some).doing("read", path),
    }
}

/// When a file last changed. Unlike the modification time, `cp -p` and `mv` cannot put this in the past.
pub fn changed_at(metadata: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH
        + Duration::new(
            metadata.ctime().unsigned_abs(),
            metadata.ctime_nsec() as u32,
        )
}

/// Whether the directory exists and holds something. One that cannot be read is an error, and never empty.
pub fn has_entries(folder: &Path) -> Result<bool> {
    match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(false)
        }
        entries => Ok(entries.doing("read", folder)?.next().is_some()),
    }
}

pub fn read_start(path: &Path, bytes: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(bytes).read_to_end(&mut start))
        .doing("read", path)?;
    Ok(start)
}

/// Replaces `path` in one step, keeping its permissions and any symbolic link to it.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let draft = draft(path, content.as_ref())?;
    draft.as_file().sync_data().doing("write", path)?;
    draft.persist(path).map(drop).doing("write", path)
}

/// Writes the edited `text` of a user's file with the line ends that the file has, so that git shows only the edit.
pub fn rewrite(path: &Path, text: &str) -> Result<()> {
    let has_crlf = fs::read(path).is_ok_and(|old| old.windows(2).any(|pair| pair == b"\r\n"));
    if has_crlf {
        write(path, text.replace('\n', "\r\n"))
    } else {
        write(path, text)
    }
}

/// A file beside `path` that is ready to take its place.
fn draft(path: &Path, content: &[u8]) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_dir(folder)?;
    let permissions =
        fs::metadata(path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let mut file = tempfile::Builder::new()
        .suffix(".tmp")
        .permissions(permissions)
        .tempfile_in(folder)
        .doing("write", path)?;
    file.as_file_mut().write_all(content).doing("write", path)?;
    Ok(file)
}

/// Writes a new file that only people read, without waiting for the disk.
pub fn write_log(path: &Path, text: &str) -> Result<()> {
    draft(path, text.as_bytes())?
        .persist(path)
        .map(drop)
        .doing("write", path)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_vec_pretty(value).doing("write", path)?)
}

/// Writes one of our own files that can be rebuilt, without waiting for the disk.
pub fn write_cache(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = draft(path, &serde_json::to_vec(value).doing("write", path)?)?;
    draft.persist(path).map(drop).doing("write", path)
}

/// Reads one of our own files that can be rebuilt, so that a missing or damaged one is simply absent.
pub fn read_cache<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn append(path: &Path, text: &str) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .doing("write", path)
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).doing("create", path)
}

/// Removes a file or a whole directory, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path)
            .or_else(|_| {
                // Nothing can be taken out of a read-only folder, as those of Go's module cache are.
                let entries = walkdir::WalkDir::new(path).into_iter().flatten();
                for folder in entries.filter(|entry| entry.file_type().is_dir()) {
                    fs::set_permissions(
                        folder.path(),
                        std::os::unix::fs::PermissionsExt::from_mode(0o700),
                    )?;
                }
                fs::remove_dir_all(path)
            })
            .doing("remove", path),
        Ok(_) => fs::remove_file(path).doing("remove", path),
    }
}

/// Copies a file or a whole directory. Links inside a directory stay links.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry.doing("read", from)?;
        let target: PathBuf = to
            .components()
            .chain(entry.path().components().skip(from.components().count()))
            .collect();
        if entry.file_type().is_dir() {
            create_dir(&target)?;
            continue;
        }
        create_dir(target.parent().unwrap_or(to))?;
        remove(&target)?;
        if entry.depth() > 0 && entry.path_is_symlink() {
            fs::read_link(entry.path()).and_then(|link| std::os::unix::fs::symlink(link, &target))
        } else {
            fs::copy(entry.path(), &target).map(drop)
        }
        .doing("copy", entry.path())?;
    }
    Ok(())
}

/// The entries of a directory by name; none if it cannot be read.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|e| e.path())
        .collect();
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

/// The existing path that differs from the missing `path` in letter case alone, as macOS and Windows allow.
pub fn in_other_case(path: &Path) -> Option<PathBuf> {
    let parent = path.parent()?;
    let parent = if parent.exists() {
        parent.to_owned()
    } else {
        in_other_case(parent)?
    };
    let wanted = name(path).to_lowercase();
    list(&parent)
        .into_iter()
        .find(|other| name(other).to_lowercase() == wanted)
        .filter(|other| other != path)
}

pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A number that differs once any of these files has been written, made or removed. It holds within one process.
pub fn stamp(paths: impl IntoIterator<Item = PathBuf>) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    for path in paths {
        let facts = path
            .metadata()
            .ok()
            .map(|file| (file.ino(), file.len(), changed_at(&file)));
        std::hash::Hash::hash(&facts, &mut hasher);
    }
    std::hash::Hasher::finish(&hasher)
}

/// Writes the file at `path` anew, and returns the time that it got. That clock is coarser than the system's.
pub fn touch(path: &Path) -> Result<SystemTime> {
    write_cache(path, &())?;
    Ok(changed_at(&path.metadata().doing("read", path)?))
}

/// Waits for an exclusive lock, which lasts as long as the file stays open.
pub fn lock(path: &Path) -> Result<File> {
    let file = open_lock(path)?;
    file.lock().doing("lock", path)?;
    Ok(file)
}

/// Takes an exclusive lock unless another process keeps it.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    // `is_locked`, and a child between fork and exec, hold a lock for an instant without owning it.
    for _ in 0..25 {
        if let Some(file) = try_lock_once(path)? {
            return Ok(Some(file));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(None)
}

pub fn try_lock_once(path: &Path) -> Result<Option<File>> {
    let file = open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
    }
}

pub fn is_locked(path: &Path) -> bool {
    let is_held = || {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    };
    // A child between fork and exec still has a lock that its parent has let go of.
    is_held() && {
        std::thread::sleep(Duration::from_millis(20));
        is_held()
    }
}

fn open_lock(path: &Path) -> Result<File> {
    if let Some(parent) = path.parent() {
        create_dir(parent)?;
    }
    File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(path)
        .doing("open", path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_the_same_in_every_encoding_and_line_end() {
        crate::property::check(("[ -~登😀\n\t]*", "\n|\r\n|\r"), |(text, end)| {
            let saved = format!("\u{feff}{}", text.replace('\n', &end));
            let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
                .map(|bytes| saved.encode_utf16().flat_map(bytes).collect::<Vec<u8>>());
            for bytes in [
                saved.as_bytes(),
                &saved.as_bytes()[3..],
                &utf16[0],
                &utf16[1],
            ] {
                assert_eq!(super::decode(bytes, "f").unwrap(), text);
            }
        });
    }
}
