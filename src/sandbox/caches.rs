//! The package caches that a job may write. Folders of installed programs and of settings are not among them.

use std::path::{Path, PathBuf};

use super::folder_of;
use super::seatbelt::IS_MAC;
use crate::config::{Cache, Ecosystem, Tool};
use crate::process::Job;

/// The caches of the tools that the job shows signs of are made if they are missing. The others count if they are there.
/// Each comes with whether the job's own code is compiled into it.
pub fn for_job(job: &Job) -> Vec<(PathBuf, bool)> {
    let mut folders = Vec::new();
    for tool in Ecosystem::each().flat_map(|ecosystem| &ecosystem.tools) {
        let is_used = shows_signs_of(job, tool);
        for cache in &tool.caches {
            let Some(place) = place_of(cache, job, IS_MAC) else {
                continue;
            };
            if is_used && !cache.is_file {
                // If it cannot be made, the tool could not have used it without a sandbox either.
                let _ = std::fs::create_dir_all(&place);
            }
            folders.push((place, is_used && cache.is_of_builds));
        }
    }
    // In a worktree this leads into that. In the user's own checkout it may lead anywhere.
    folders.extend(
        job.variable("CARGO_TARGET_DIR")
            .map(|folder| (job.dir.join(folder), false)),
    );
    folders
}

/// Tells the job's tools what they need to know in order to work in a sandbox.
pub fn set_variables(job: &mut Job, temporary: &Path, are_caches_closed: bool) {
    for tool in Ecosystem::each().flat_map(|ecosystem| &ecosystem.tools) {
        let more = tool.without_caches.iter().filter(|_| are_caches_closed);
        let variables = Vec::from_iter(tool.env.iter().chain(more));
        if variables.is_empty() || !shows_signs_of(job, tool) {
            continue;
        }
        for (name, value) in variables {
            match value.split_once('/') {
                Some(("TMP", folder)) => job.set(name, temporary.join(folder)),
                Some((".", folder)) => job.set(name, job.dir.join(folder)),
                _ => job.set(name, value),
            }
        }
    }
}

fn shows_signs_of(job: &Job, tool: &Tool) -> bool {
    let command = job.argv.join(" ".as_ref());
    let command = command.to_string_lossy();
    let shows = |sign: &String| {
        command
            .split([' ', '\n', '/', ';', '('])
            .any(|word| word == sign)
            || job.dir.join(sign).is_file()
    };
    tool.signs.iter().any(shows)
}

fn place_of(cache: &Cache, job: &Job, is_mac: bool) -> Option<PathBuf> {
    let home = cache.mac.as_ref().filter(|_| is_mac).unwrap_or(&cache.home);
    let folder = match home.split_once('/') {
        Some(("CACHE" | "XDG", _)) if let Some(named) = job.variable(&cache.variable) => {
            job.dir.join(named)
        }
        Some(("CACHE", name)) if is_mac => folder_of(job, "", "Library/Caches")?.join(name),
        Some(("CACHE" | "XDG", name)) => folder_of(job, "XDG_CACHE_HOME", ".cache")?.join(name),
        _ => folder_of(job, &cache.variable, home)?,
    };
    Some(folder.join(&cache.path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn on_a_mac_each_tool_has_its_cache_where_it_looks_for_it() {
        let mut job = super::Job::new(Vec::new(), "/".as_ref(), Default::default());
        for name in [
            "XDG_CACHE_HOME",
            "PRE_COMMIT_HOME",
            "COREPACK_HOME",
            "UV_CACHE_DIR",
            "GOCACHE",
        ] {
            job.env.push((name.to_owned(), None));
        }
        job.set("HOME", "/h");
        job.set("PNPM_HOME", "/p");
        let caches = super::Ecosystem::each()
            .flat_map(|ecosystem| &ecosystem.tools)
            .flat_map(|tool| &tool.caches);
        let folders = Vec::from_iter(caches.filter_map(|cache| super::place_of(cache, &job, true)));
        for folder in [
            "/h/.cache/pre-commit",
            "/h/.cache/node/corepack",
            "/h/.cache/uv",
            "/h/Library/Caches/go-build",
            "/p/store",
        ] {
            assert!(folders.contains(&folder.into()), "{folder}");
        }
    }
}
