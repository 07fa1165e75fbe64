//! Names the cause when a gate fails for want of something that only the user's checkout has.

use std::path::{Path, PathBuf};

use crate::gate::artifacts::is_dependency_folder;
use crate::project::normalize;

/// How many words of a gate's command and output are tried as paths.
const MOST_WORDS: usize = 2000;

/// `dir` is the project's directory in the workspace, and `home` that in the user's checkout.
pub fn missing_path(dir: &Path, home: &Path, command: &str, output: &str) -> Option<String> {
    if dir == home {
        return None;
    }
    let is_separator = |c: char| c.is_whitespace() || "'\"`()[]<>,:;=‘’".contains(c);
    let words = command
        .split(is_separator)
        .chain(output.split(is_separator));
    for word in words
        .filter(|word| word.contains(['/', '.']))
        .take(MOST_WORDS)
    {
        let here = normalize(&dir.join(word));
        let path = relative(&here, dir);
        let there = normalize(&home.join(&path));
        if here.exists() || !there.exists() || path.starts_with(".trellis") {
            continue;
        }
        let shown = path.display();
        return Some(if path.starts_with("..") {
            format!(
                "it reads {shown}, which is beside your checkout and not beside a worktree; link it there in \
                 `post_create`, or give its full path"
            )
        } else if there
            .ancestors()
            .take(path.components().count())
            .any(is_dependency_folder)
        {
            format!(
                "it needs {shown}, which is installed in your checkout only; install it in `post_create`"
            )
        } else {
            format!(
                "it reads {shown}, which only your checkout has; commit it, or name it in `copy`"
            )
        });
    }
    None
}

/// The way from `dir` to `path`.
fn relative(path: &Path, dir: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for parent in dir.ancestors() {
        if let Ok(rest) = path.strip_prefix(parent) {
            return way.join(rest);
        }
        way.push("..");
    }
    path.to_owned()
}
