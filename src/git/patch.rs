//! The difference between two trees as people read it: file by file, with each line and its numbers.

use serde::Serialize;

use super::TreeId;
use super::trees::Trees;
use crate::error::Result;

/// All that has changed in one file.
#[derive(Debug, Clone, Default, Serialize)]
pub struct FilePatch {
    pub path: String,
    /// Where a renamed file was.
    pub old_path: Option<String>,
    /// `A`, `M`, `D`, `R` or `T`, as git has it.
    pub kind: char,
    pub added: usize,
    pub removed: usize,
    /// What has changed that no line shows.
    pub note: Option<String>,
    #[serde(skip)]
    pub lines: Vec<Line>,
}

/// One line of a patch. With no number it is a heading, such as `@@ -3,7 +3,8 @@`, or a remark of git's.
#[derive(Debug, Clone)]
pub struct Line {
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// The number that the next line has on the new side, if not this one.
    pub position: usize,
    /// Without its sign.
    pub text: String,
}

impl Line {
    pub fn is_changed(&self) -> bool {
        self.old.is_some() != self.new.is_some()
    }

    pub fn is_context(&self) -> bool {
        self.old.is_some() && self.new.is_some()
    }

    /// What a patch has before its text.
    pub fn sign(&self) -> &'static str {
        match (self.old, self.new) {
            (None, None) => "",
            (None, _) => "+",
            (_, None) => "-",
            _ => " ",
        }
    }
}

impl Trees<'_> {
    /// The changed files among `paths`, or all of them.
    pub fn patch(&self, from: &TreeId, to: &TreeId, paths: &[&str]) -> Result<Vec<FilePatch>> {
        let names = self.diff(&["--name-status", "-z", "-M"], from, to, paths)?;
        Ok(FilePatch::read_all(
            &names,
            &self.diff(&["-p", "-M"], from, to, paths)?,
        ))
    }
}

impl FilePatch {
    /// Git gives the `names` and the `patch` in the same order, with two patches for a file that has changed its kind.
    pub fn read_all(names: &str, patch: &str) -> Vec<Self> {
        let (mut fields, mut patches) =
            (names.split_terminator('\0'), patch.split("\ndiff --git "));
        let mut files = Vec::new();
        while let Some(kind) = fields.next().and_then(|field| field.chars().next()) {
            let old_path = (kind == 'R')
                .then(|| fields.next())
                .flatten()
                .map(str::to_owned);
            let path = fields.next().unwrap_or_default().to_owned();
            let file = files.push_mut(Self {
                path,
                old_path,
                kind,
                ..Self::default()
            });
            patches
                .by_ref()
                .take(if kind == 'T' { 2 } else { 1 })
                .for_each(|patch| file.read(patch));
        }
        files
    }

    fn read(&mut self, patch: &str) {
        let mut lines = patch.split_terminator('\n').peekable();
        while let Some(line) = lines.next_if(|line| !line.starts_with("@@")) {
            if line.starts_with("Binary files") {
                self.note = Some("A binary file.".to_owned());
            } else if line.ends_with(" 120000") && !line.starts_with(['a', '-', '+', 'r']) {
                self.note = Some("A symbolic link. Its one line is where it leads.".to_owned());
            } else if line == "new file mode 100755" || line == "new mode 100755" {
                self.note = Some("It is executable.".to_owned());
            } else if let Some(mode) = line.strip_prefix("new mode ") {
                self.note = Some(format!("Its mode is now {mode}."));
            }
        }
        let (mut old, mut new) = (0, 0);
        for line in lines {
            let (has_old, has_new) = (line.starts_with([' ', '-']), line.starts_with([' ', '+']));
            if line.starts_with('@') {
                (old, new) = (start_after(line, " -"), start_after(line, " +"));
            }
            let text = line[usize::from(has_old || has_new)..].to_owned();
            self.lines.push(Line {
                old: has_old.then_some(old),
                new: has_new.then_some(new),
                position: new,
                text,
            });
            (old, new) = (old + usize::from(has_old), new + usize::from(has_new));
            self.added += usize::from(has_new && !has_old);
            self.removed += usize::from(has_old && !has_new);
        }
    }

    /// The number on the new side of the line that had `number` on the old, unless it is gone.
    pub fn follow(&self, number: usize) -> Option<usize> {
        let mut numbered = self
            .lines
            .iter()
            .filter(|line| line.old.is_some_and(|old| old <= number));
        match numbered.next_back() {
            Some(line) if line.old == Some(number) => line.new,
            // Past the end of a hunk, which is a line of context.
            Some(line) => Some(line.new? + number - line.old?),
            None => Some(number),
        }
    }

    /// Such as `old.py → new.py +3 -1`.
    pub fn summary(&self) -> String {
        let old = self.old_path.as_ref().map(|old| format!("{old} → "));
        let sizes = [('+', self.added), ('-', self.removed)]
            .into_iter()
            .filter(|(_, count)| *count > 0);
        let sizes = String::from_iter(sizes.map(|(sign, count)| format!(" {sign}{count}")));
        crate::text::one_line(
            &format!("{}{}{sizes}", old.unwrap_or_default(), self.path),
            400,
        )
    }
}

/// A number in a hunk's heading.
fn start_after(heading: &str, sign: &str) -> usize {
    let rest = heading.split_once(sign).map_or("", |(_, rest)| rest);
    rest.split([',', ' '])
        .next()
        .and_then(|number| number.parse().ok())
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_followed_by_its_place_and_not_by_its_text() {
        let patch = "diff --git a/f b/f\n@@ -3,4 +3,5 @@\n a\n+same\n+new\n same\n-gone\n b\n";
        let file = &super::FilePatch::read_all("M\0f\0", patch)[0];
        assert_eq!(
            [1, 3, 4, 5, 6, 20].map(|line| file.follow(line)),
            [Some(1), Some(3), Some(6), None, Some(7), Some(21)]
        );
    }
}
