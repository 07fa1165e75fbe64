//! Which specs a role gets beside those of its manifest, and why.

use std::collections::BTreeSet;

use super::situation::Situation;
use super::sources::Item;
use crate::config::{Role, Spec};
use crate::error::Result;
use crate::git::Git;
use crate::project::documents::DOCUMENTS;
use crate::project::{Project, Task};
use crate::{files, text};

/// The list of the specs that are not given takes no more than this.
const LIST_BYTES: usize = 4000;

#[derive(Default)]
pub struct Chosen {
    pub items: Vec<Item>,
    /// The lines that name the others.
    pub others: String,
}

/// `listed` are the role's own files. Specs that apply everywhere are given only if there are none, and fit in `room`.
pub fn choose(
    project: &Project,
    task: &Task,
    role: Role,
    situation: &Situation,
    listed: &[Item],
    room: usize,
) -> Result<Chosen> {
    if !matches!(
        role,
        Role::Test | Role::Implement | Role::Check | Role::Debug
    ) {
        return Ok(Chosen::default());
    }
    let own = Spec::all(&project.root)?.into_iter();
    let mut specs = Vec::from_iter(own.map(|spec| (&project.root, spec)));
    // What has landed may not have reached the user's checkout. A spec that cannot be read there fails the change.
    if let Some(root) = &situation.workspace
        && *root != project.root
    {
        let known = BTreeSet::from_iter(specs.iter().map(|spec| spec.1.name.clone()));
        let mut landed = Spec::all(root).unwrap_or_default();
        landed.retain(|spec| !known.contains(&spec.name));
        specs.extend(landed.into_iter().map(|spec| (root, spec)));
    }
    let has_manifest = listed.iter().any(|item| !item.is_document);
    specs.retain(|(_, spec)| !listed.iter().any(|item| item.name == spec.name));
    let (everywhere, placed): (Vec<_>, Vec<_>) =
        specs.iter().partition(|spec| spec.1.is_everywhere());
    let item = |(root, spec): &(&std::path::PathBuf, Spec), reason: String| Item {
        path: root.join(&spec.name),
        name: spec.name.clone(),
        reason,
        ..Item::default()
    };
    let size = |item: &Item| item.path.metadata().map_or(0, |file| file.len() as usize);
    let files = if placed.is_empty() {
        Vec::new()
    } else {
        files_in_play(project, task, situation)?
    };
    let (mut chosen, mut others) = (Chosen::default(), Vec::new());
    for entry @ (_, spec) in placed {
        match files
            .iter()
            .find(|(path, _)| spec.paths.matches(path) || spec.paths.matches(&format!("{path}/*")))
        {
            Some((path, why)) => chosen.items.push(item(entry, format!("{why} {path}"))),
            None => others.push(format!(
                "- {}, for {}",
                spec.name,
                spec.paths.written.join(", ")
            )),
        }
    }
    let general = Vec::from_iter(
        everywhere
            .into_iter()
            .filter(|_| !has_manifest)
            .map(|spec| item(spec, "it applies everywhere".to_owned())),
    );
    if general
        .iter()
        .chain(&chosen.items)
        .map(|item| size(item) + item.name.len())
        .sum::<usize>()
        <= room
    {
        chosen.items.extend(general);
    } else {
        for item in general {
            if item.name.ends_with("/index.md") {
                chosen.items.push(Item {
                    reason: "it is an index of specs that do not all fit".to_owned(),
                    ..item
                });
            } else {
                others.push(format!("- {}", item.name));
            }
        }
    }
    let list = Vec::from_iter(others.iter().map(|line| text::one_line(line, 300))).join("\n");
    let shown = text::first_lines(&list, LIST_BYTES.min(room / 4));
    if !others.is_empty() {
        let more = Some(others.len() - shown.lines().count())
            .filter(|count| *count > 0)
            .map(|count| format!("\n- and {count} more under .trellis/spec"));
        chosen.others = format!(
            "Other specs. Read one before you change a file that it is for:\n\n{shown}{}\n\n",
            more.unwrap_or_default()
        );
    }
    Ok(chosen)
}

/// The files that have changed or that the requirement names, each with which of the two.
fn files_in_play(
    project: &Project,
    task: &Task,
    situation: &Situation,
) -> Result<Vec<(String, &'static str)>> {
    let git = Git::open(&project.root)?;
    let changed = situation
        .changed
        .iter()
        .filter_map(|change| change.path.strip_prefix(&git.prefix));
    let mut files = Vec::from_iter(changed.map(|path| (path.to_owned(), "the change edits")));
    let mut requirement = format!(
        "{}\n{}",
        task.title(),
        task.text("description").unwrap_or_default()
    );
    for name in DOCUMENTS {
        requirement += &format!(
            "\n{}",
            files::read_text(&task.dir.join(name))?.unwrap_or_default()
        );
    }
    // Chinese puts no space around a name.
    let is_part = |c: char| c.is_ascii_alphanumeric() || "/._-@".contains(c);
    let words = requirement
        .split(|c: char| !is_part(c))
        .chain(requirement.split(|c: char| !is_part(c) && !c.is_alphanumeric()));
    let words = words.map(|word| word.trim_start_matches("./").trim_end_matches(['.', '/']));
    let names = BTreeSet::from_iter(words.filter(|word| word.contains(['/', '.'])));
    let tracked = Git::unchecked(&project.root).run(&["ls-files", "-z"])?;
    let is_named = |path: &&str| {
        path.match_indices('/')
            .any(|(at, _)| names.contains(&path[at + 1..]))
    };
    let named = names
        .iter()
        .copied()
        .chain(tracked.split('\0').filter(is_named));
    files.extend(named.map(|path| (path.to_owned(), "the requirement names")));
    Ok(files)
}
