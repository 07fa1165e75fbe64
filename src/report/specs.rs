//! How each spec has been used, and whether the code that it speaks of is still there.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::config::Spec;
use crate::error::Result;
use crate::git::Git;
use crate::project::Project;
use crate::project::ledger::{Ledger, MarkKind};
use crate::{files, text};

/// Its fields are a promise to users.
#[derive(Serialize)]
pub struct SpecUse {
    pub path: String,
    pub paths: Vec<String>,
    pub forbid: Vec<String>,
    pub bytes: usize,
    /// How many tasks were given it.
    pub given: usize,
    /// How many tasks its rules have sent back.
    pub fired: usize,
    /// Why it has gone stale, if it has.
    pub stale: Option<String>,
}

pub fn uses(project: &Project) -> Result<Vec<SpecUse>> {
    let marks = Ledger(project).marks();
    let [given, fired] =
        [MarkKind::Given, MarkKind::Fired].map(|kind| Ledger::tasks_by_subject(&marks, kind));
    let listed = Git::unchecked(&project.root).run(&[
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ])?;
    let tracked = Vec::from_iter(
        listed
            .split_terminator('\0')
            .filter(|path| project.root.join(path).exists()),
    );
    // A spec may name a file from any folder above it.
    let ends = BTreeSet::from_iter(tracked.iter().flat_map(|path| {
        path.match_indices('/')
            .map(|(at, _)| &path[at + 1..])
            .chain([*path])
    }));
    let kinds = BTreeSet::from_iter(
        tracked
            .iter()
            .filter_map(|path| Some(path.rsplit_once('.')?.1)),
    );
    let of = |spec: Spec| {
        let text = String::from_utf8_lossy(&files::read_start(
            &project.root.join(&spec.name),
            files::MAX_BYTES,
        )?)
        .into_owned();
        let is_file = |name: &&str| {
            name.contains('/')
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "/._-".contains(c))
                && !name.starts_with(['/', '.'])
                && name
                    .rsplit_once('.')
                    .is_some_and(|halves| kinds.contains(halves.1))
        };
        let named = text
            .split('`')
            .skip(1)
            .step_by(2)
            .filter_map(|span| span.split(':').next())
            .filter(is_file);
        let gone = BTreeSet::from_iter(
            named.filter(|name| !ends.contains(name) && !project.root.join(name).exists()),
        );
        let stale = if !spec.is_everywhere() && !tracked.iter().any(|path| spec.paths.matches(path))
        {
            Some("its paths match no file".to_owned())
        } else {
            (!gone.is_empty()).then(|| format!("it names what is gone: {}", text::list(&gone, 3)))
        };
        Ok(SpecUse {
            given: given.get(&*spec.name).map_or(0, BTreeSet::len),
            fired: fired.get(&*spec.name).map_or(0, BTreeSet::len),
            forbid: spec.forbid.iter().map(ToString::to_string).collect(),
            bytes: text.len(),
            stale,
            paths: spec.paths.written,
            path: spec.name,
        })
    };
    Spec::all(&project.root)?.into_iter().map(of).collect()
}
