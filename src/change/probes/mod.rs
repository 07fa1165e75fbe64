//! Probes: statements that write down that they ran, and in which test. `proof/checks/reach.rs` says what they show.
//!
//! They are put in from the syntax tree, so users install nothing. On a change, each changed statement gets one. On the
//! base, each function gets one, and what they write is the *map*: it tells which old tests a change can matter to.
//!
//! Probed code exists only as a tree, which a scratch worktree is switched to. So no probe can be delivered.

mod sites;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::changed::Sources;
use super::mutants::changed_tokens;
use super::syntax::Language;
use crate::config::Defaults;
use crate::error::{Error, Result};
use crate::git::{Edits, Git, TreeId};
use crate::process::secrets;
use crate::text;
pub use sites::Sites;
pub(super) use sites::holds;

/// The number of the probe which says that its file was loaded.
pub const LOADED: usize = 0;
const SHOWN_WIDTH: usize = 200;
/// They stand on lines of their own, where nothing runs.
const CONNECTIVES: [&str; 7] = ["else", "end", "try", "finally", "ensure", "begin", "do"];

/// The numbers of some probes, by the path of their file.
pub type Placement = BTreeMap<String, BTreeSet<usize>>;

/// The changed code in one file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProbedFile {
    pub path: String,
    pub lines: Vec<ProbedLine>,
    /// Only some machines build it, as with `limit_windows.go`.
    pub is_conditional: bool,
}

/// A line with changed code. It has run once all of its `probes` have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProbedLine {
    pub number: usize,
    pub text: String,
    pub probes: BTreeSet<usize>,
}

/// What the probes of the file at `path` call it.
pub fn tag_of(path: &str) -> String {
    text::digest([path])[..10].to_owned()
}

/// The changed lines of each of `sources`, with their probes.
pub fn of_change(sources: &Sources) -> Result<Vec<ProbedFile>> {
    let mut files = Vec::new();
    for (language, file, new_lines) in sources.with_new_lines() {
        let sites = Sites::of(language, file.new)?;
        let starts = line_starts(file.new);
        let mut lines: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for bytes in changed_tokens(language, &file)?.0 {
            let token = &file.new[bytes.clone()];
            let is_mark =
                !token.is_empty() && token.trim_matches(|c| "()[]{},;:".contains(c)).is_empty();
            let number = starts.partition_point(|start| *start <= bytes.start);
            if new_lines.contains(&number)
                && !is_mark
                && !CONNECTIVES.contains(&token)
                && let Some(probe) = sites.probe_of(&bytes)
            {
                lines.entry(number).or_default().insert(probe);
            }
        }
        let line = |(number, probes): (usize, _)| {
            let text = file.new[starts[number - 1]..].lines().next();
            ProbedLine {
                number,
                text: text::one_line(&secrets::redact(text.unwrap_or_default()), SHOWN_WIDTH),
                probes,
            }
        };
        files.push(ProbedFile {
            path: file.path.to_owned(),
            lines: lines.into_iter().map(line).collect(),
            is_conditional: sites.is_conditional(file.path),
        });
    }
    Ok(files)
}

/// The byte at which each line begins, and then the end of the text.
pub(super) fn line_starts(source: &str) -> Vec<usize> {
    let starts = source.match_indices('\n').map(|(at, _)| at + 1);
    [0].into_iter()
        .chain(starts)
        .chain([source.len() + 1])
        .collect()
}

/// `tree` with the probes of `placement`, which write to the file `trace`.
pub fn put_in(git: &Git, tree: &TreeId, placement: &Placement, trace: &Path) -> Result<TreeId> {
    let numbers = |path: &str, _: &Sites| placement[path].clone();
    put_where(
        git,
        tree,
        |path| Ok(placement.contains_key(path)),
        numbers,
        trace,
        true,
    )
}

/// `tree` with a probe in each function of the source that can be mapped. Its linters find all that they did.
pub fn put_in_functions(git: &Git, tree: &TreeId, trace: &Path) -> Result<TreeId> {
    let defaults = Defaults::get()?;
    let wanted = |path: &str| {
        let is_test = defaults.is_test(path.strip_prefix(&git.prefix).unwrap_or(path));
        let can_be_mapped = Language::of(path).is_some_and(Language::can_be_mapped);
        Ok(!is_test && can_be_mapped && Sources::can_hold(git, path)?)
    };
    let numbers =
        |_: &str, sites: &Sites| sites.functions.iter().map(|(_, number)| *number).collect();
    put_where(git, tree, wanted, numbers, trace, false)
}

fn put_where(
    git: &Git,
    tree: &TreeId,
    wanted: impl Fn(&str) -> Result<bool>,
    numbers: impl Fn(&str, &Sites) -> BTreeSet<usize> + Sync,
    trace: &Path,
    hushes_linters: bool,
) -> Result<TreeId> {
    // The languages agree on no way to escape these.
    let is_plain = |path: &&str| !path.contains(|c: char| c.is_control() || "\"\\#".contains(c));
    let Some(trace) = trace.to_str().filter(is_plain) else {
        return Err(Error::environment(format!(
            "a probe cannot name the file {}",
            trace.display()
        ))
        .remedy("set TMPDIR to a folder with a plain name"));
    };
    let mut files = Vec::new();
    for (path, listed) in git.trees().files(tree)? {
        let mode = listed.split(' ').next().unwrap_or_default().to_owned();
        if mode.starts_with("100") && wanted(&path)? {
            files.push((path, mode));
        }
    }
    let objects = Vec::from_iter(files.iter().map(|(path, _)| format!("{tree}:{path}")));
    let probed = |((path, mode), bytes): ((String, String), Option<Vec<u8>>)| {
        let (Some(language), Some(source)) = (Language::of(&path), Sources::text(bytes)) else {
            return Ok(None);
        };
        let sites = Sites::of(language, &source)?;
        let text = sites.with_probes(
            &path,
            &numbers(&path, &sites),
            &format!("\"{trace}\""),
            hushes_linters,
        )?;
        Ok(text.map(|text| (path, mode, text)))
    };
    let texts = files.into_par_iter().zip(git.trees().blobs(&objects)?);
    let texts: Vec<_> = texts.map(probed).collect::<Result<_>>()?;
    let texts = Vec::from_iter(texts.into_iter().flatten());
    let entries = git.trees().store_blobs(
        texts
            .iter()
            .map(|(_, mode, text)| (&**mode, text.as_bytes())),
    )?;
    let paths = texts.into_iter().map(|(path, ..)| path);
    git.trees().edited(
        tree,
        &Edits::from_iter(paths.zip(entries.into_iter().map(Some))),
    )
}
