//! The files that a gate's result depends on, where it names its `inputs`.

use super::shell::Shape;
use crate::config::Gate;
use crate::git::Git;
use crate::text;

/// A digest of the files that a gate's `inputs` choose. `None` if its result depends on all files.
pub(super) fn digest(gate: &Gate, git: &Git, files: &[(String, String)]) -> Option<String> {
    let inputs = gate.inputs.as_ref()?;
    // A gate's own script is an input whether it is listed or not.
    let scripts = Shape::of(&gate.run).scripts;
    let is_input = |path: &str| inputs.matches(path) || scripts.iter().any(|script| script == path);
    let chosen: Vec<_> = files
        .iter()
        .filter(|(path, _)| path.strip_prefix(&git.prefix).is_some_and(is_input))
        .collect();
    // A link may lead anywhere, and so may one on the way to an input.
    let is_link = |id: &str| id.starts_with("120000");
    let leads_to_input = |path: &str| {
        let path = path.strip_prefix(&git.prefix).unwrap_or(path);
        let may_be_below = |pattern: &String| {
            let fixed = pattern
                .split(['*', '?', '[', '{'])
                .next()
                .unwrap_or_default();
            fixed.starts_with(&format!("{path}/"))
                || (fixed.len() < pattern.len() && path.starts_with(fixed))
        };
        is_input(path) || inputs.written.iter().any(may_be_below)
    };
    if files
        .iter()
        .any(|(path, id)| is_link(id) && leads_to_input(path))
    {
        return None;
    }
    // Patterns that match nothing are a mistake, and must not make one pass last for ever.
    if !chosen
        .iter()
        .any(|(path, _)| inputs.matches(&path[git.prefix.len()..]))
    {
        return None;
    }
    Some(text::digest(
        chosen.iter().flat_map(|(path, id)| [path, id]),
    ))
}
