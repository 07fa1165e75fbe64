//! Points the paths in a variable at the workspace.

use std::path::Path;

use super::checkouts::Checkouts;

/// Where languages look for code. An entry is moved even if the workspace has yet to build what it names.
const SEARCH_PATHS: [&str; 13] = [
    "PYTHONPATH",
    "MYPYPATH",
    "NODE_PATH",
    "CLASSPATH",
    "PERL5LIB",
    "RUBYLIB",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "PKG_CONFIG_PATH",
    "CMAKE_PREFIX_PATH",
    "GOWORK",
];
/// The variables that say where a process is, and not where code is.
const LEFT_ALONE: [&str; 6] = ["HOME", "PWD", "OLDPWD", "TMPDIR", "SHELL", "_"];

pub fn pointed_at_workspace(checkouts: &Checkouts, name: &str, value: &str) -> String {
    if LEFT_ALONE.contains(&name) || name.starts_with("TRELLIS_") || name.starts_with("GIT_") {
        return value.to_owned();
    }
    // One environment for all worktrees would have the project installed from the last of them.
    if name == "UV_PROJECT_ENVIRONMENT"
        && Path::new(value).is_absolute()
        && checkouts.own.join(".git").is_file()
    {
        return ".venv".to_owned();
    }
    let mut entries = Vec::new();
    for entry in value.split(':') {
        let path = Path::new(entry);
        let Some(own) = checkouts.relocated(path) else {
            entries.push(entry.to_owned());
            continue;
        };
        let is_code = SEARCH_PATHS.contains(&name) && checkouts.relocated_code(path).is_some();
        if name == "PATH" || is_code || own.exists() {
            entries.push(own.display().to_string());
        }
        // Tools that are installed in the user's checkout alone stay within reach.
        if name == "PATH" || !(is_code || own.exists()) {
            entries.push(entry.to_owned());
        }
    }
    entries.join(":")
}
