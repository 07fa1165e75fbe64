//! A spec's front matter: the files that it is about, and the lines that it forbids in them.

use std::path::Path;

use regex_lite::Regex;
use serde::Deserialize;

use super::gates::{Globs, Patterns};
use super::yaml::{self, At, Text};
use crate::error::{Error, Place, Result};
use crate::files;
use crate::project::Project;

pub const LESSONS: &str = ".trellis/spec/lessons/";
const KEYS: [&str; 3] = ["paths", "globs", "forbid"];
/// Front matter has to end within this much of a file.
const HEAD_BYTES: u64 = 32 << 10;

/// One file under `.trellis/spec`, as far as its front matter goes.
#[derive(Debug, Clone, Default)]
pub struct Spec {
    /// From the project's root.
    pub name: String,
    /// With none, it applies everywhere.
    pub paths: Patterns,
    pub forbid: Vec<Regex>,
    /// Its first words.
    pub gist: String,
}

/// Other tools keep keys of their own here.
#[derive(Default, Deserialize)]
struct FrontMatter {
    #[serde(alias = "Paths")]
    paths: Option<At<Globs>>,
    #[serde(alias = "Globs")]
    globs: Option<At<Globs>>,
    #[serde(alias = "Forbid")]
    forbid: Option<At<Globs>>,
}

impl Spec {
    /// The specs of the checkout at `root`.
    pub fn all(root: &Path) -> Result<Vec<Self>> {
        let project = Project::at(root);
        let read = |path: &std::path::PathBuf| {
            let start = files::read_start(path, HEAD_BYTES)?;
            Self::read(&project.show(path), &start)
        };
        project
            .spec_files()
            .iter()
            .filter(|path| path.is_file() && !(path.is_symlink() && project.leads_outside(path)))
            .map(read)
            .collect()
    }

    /// Whether a file's `bytes` have the key for rules, in whatever encoding.
    pub fn may_have_rules(bytes: &[u8]) -> bool {
        let letters = bytes
            .iter()
            .take(HEAD_BYTES as usize)
            .filter(|byte| **byte != 0);
        String::from_utf8_lossy(&Vec::from_iter(letters.map(u8::to_ascii_lowercase)))
            .contains("forbid")
    }

    /// Reads a spec in UTF-8, or in what a byte order mark announces. In another encoding, a rule would never match.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let spec = Self::parse(name, &text.replace('\0', ""))?;
        let is_garbled = |rule: &Regex| {
            text.contains('\0') || rule.as_str().contains(char::REPLACEMENT_CHARACTER)
        };
        if spec.forbid.iter().any(is_garbled) {
            files::decode(bytes, name)?;
        }
        Ok(spec)
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let text = files::with_lf(text.trim_start_matches('\u{feff}'));
        let mut lines = text
            .lines()
            .enumerate()
            .filter(|(_, line)| !line.trim().is_empty());
        let start = lines
            .next()
            .filter(|line| line.1.trim_end() == "---")
            .map(|line| line.0);
        let end = start
            .and(lines.find(|line| line.1.trim_end() == "---"))
            .map(|line| line.0);
        // Blank lines stand in for what comes before, so that an error names the right line.
        let mut matter = Vec::new();
        if let Some(start) = start {
            matter.resize(start + 1, "");
            matter.extend(text.lines().take(end.unwrap_or(start + 2)).skip(start + 1));
        }
        let gist = text
            .lines()
            .skip(end.map_or(0, |end| end + 1))
            .map(|line| line.trim_start_matches(['#', ' ']))
            .find(|line| !line.trim().is_empty())
            .unwrap_or_default();
        let mut spec = Self {
            name: name.to_owned(),
            gist: crate::text::one_line(gist, 160),
            ..Self::default()
        };
        let has_key = |line: &&str| {
            let key = line.split([':', '：']).next().unwrap_or_default();
            KEYS.contains(&&*key.trim_matches([' ', '"', '\'']).to_lowercase())
        };
        if !matter.iter().any(has_key) {
            return Ok(spec);
        }
        if end.is_none() {
            return Err(
                Error::at(&Place::new(name, 1), "the front matter does not end")
                    .remedy("close it with a line `---`"),
            );
        }
        let matter: FrontMatter = yaml::parse(name, &own_entries(&matter, has_key))?;
        // Editors' rule files list globs in one text, with commas.
        let globs = [matter.paths, matter.globs]
            .into_iter()
            .flat_map(items)
            .flat_map(|entry| match entry.value.contains('{') {
                true => vec![entry],
                false => entry
                    .value
                    .split(',')
                    .map(|glob| entry.with(glob.to_owned()))
                    .collect(),
            });
        spec.paths = Patterns::new(&Vec::from_iter(
            globs.filter(|glob| !glob.value.trim().is_empty()),
        ))?;
        for pattern in items(matter.forbid) {
            let refused = |problem: String| {
                pattern
                    .error(problem)
                    .remedy(r"write a regular expression in single quotes, such as '\bprint\('")
            };
            let written = &pattern.value;
            let regex = Regex::new(written)
                .map_err(|error| refused(format!("`{written}` is no pattern: {error}")))?;
            if regex.is_match("") {
                return Err(refused(format!("`{written}` would forbid every line")));
            }
            // In double quotes, `\b` is a backspace.
            if written.contains('\x08') {
                return Err(refused("this pattern holds a backspace".to_owned()));
            }
            spec.forbid.push(regex);
        }
        Ok(spec)
    }

    pub fn is_everywhere(&self) -> bool {
        self.paths.written.is_empty()
    }

    /// Whether its rules hold in the file at `path`. Specs and tasks may quote what is forbidden.
    pub fn governs(&self, path: &str) -> bool {
        !path.starts_with(".trellis/") && (self.is_everywhere() || self.paths.matches(path))
    }

    /// Whether `later` may let through a line that this forbids.
    pub fn is_loosened_by(&self, later: &Self) -> bool {
        let keeps_rules = self
            .forbid
            .iter()
            .all(|old| later.forbid.iter().any(|new| new.as_str() == old.as_str()));
        let is_kept = |glob| later.paths.written.contains(glob);
        let keeps_paths = later.is_everywhere()
            || (!self.is_everywhere() && self.paths.written.iter().all(is_kept));
        !(self.forbid.is_empty() || (keeps_rules && keeps_paths))
    }
}

/// The front matter with only the entries that are ours, as YAML. Cursor writes its own as plain text, with bare globs
/// and colons. The other lines stay as blank ones, so that an error names the right line.
fn own_entries(lines: &[&str], is_ours: impl Fn(&&str) -> bool) -> String {
    let mut is_kept = false;
    let own = |line: &&str| {
        if is_ours(line) || line.starts_with(char::is_alphanumeric) {
            is_kept = is_ours(line);
        }
        match line.split_once(':') {
            _ if !is_kept => String::new(),
            Some((key, globs)) if is_ours(line) && globs.trim_start().starts_with('*') => {
                format!("{key}: '{}'", globs.trim().replace('\'', "''"))
            }
            _ => (*line).to_owned(),
        }
    };
    Vec::from_iter(lines.iter().map(own)).join("\n")
}

fn items(list: Option<At<Globs>>) -> Vec<Text> {
    let of = |list: At<Globs>| match &list.value {
        Globs::One(item) => vec![list.with(item.clone())],
        Globs::Many(items) => items.iter().map(|item| list.with(item.clone())).collect(),
    };
    list.map(of).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::Spec;

    #[test]
    fn front_matter_is_read_as_people_save_it() {
        for (text, expected) in [
            (
                "---\npaths: [src/api/**]\nforbid: ['now\\(']\n---\n# Time",
                r#"["src/api/**"] 1 Time"#,
            ),
            (
                "\u{feff}\r\n--- \r\nGlobs: a/**, b\r\nalwaysApply: true\r\n---\r\n时间",
                r#"["a/**", "b"] 0 时间"#,
            ),
            ("---\nnot: yaml: at all\n---\nText", "[] 0 Text"),
            ("# Title\n---\npaths: [a]\n---", "[] 0 Title"),
            (
                "---\npaths: [a]\nText",
                "s:1: the front matter does not end",
            ),
            ("---\n\nforbid: ['(']\n---", "s:3: `(` is no pattern"),
            (
                "---\nforbid: ['a*']\n---",
                "s:2: `a*` would forbid every line",
            ),
            (
                "---\nforbid: \"\\bnow\"\n---",
                "s:2: this pattern holds a backspace",
            ),
            ("---\npaths: ['[a']\n---", "s:2: error parsing glob"),
        ] {
            let read = Spec::parse("s", text).map_or_else(
                |error| error.message,
                |spec| {
                    format!(
                        "{:?} {} {}",
                        spec.paths.written,
                        spec.forbid.len(),
                        spec.gist
                    )
                },
            );
            assert!(read.starts_with(expected), "{read}");
        }
    }

    #[test]
    fn fewer_rules_or_fewer_paths_loosen_a_spec() {
        let spec = |keys: &str| {
            Spec::parse("s", &format!("---\n{}\n---", keys.replace("; ", "\n"))).unwrap()
        };
        for (old, new, is_loosened) in [
            (
                "forbid: [a]; paths: [x]",
                "forbid: [b, a]; paths: [x, z]",
                false,
            ),
            ("forbid: [a]; paths: [x]", "forbid: [a]", false),
            ("forbid: [a]", "forbid: [a]; paths: [x]", true),
            ("forbid: [a]", "forbid: [aa]", true),
            ("paths: [x]", "", false),
        ] {
            assert_eq!(
                spec(old).is_loosened_by(&spec(new)),
                is_loosened,
                "{old} to {new}"
            );
        }
    }
}
