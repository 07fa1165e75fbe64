//! `workflow.md`: its state blocks, its platform fences and its summary.

use super::Project;
use crate::error::Result;
use crate::files;

/// The file's lines that are meant for one platform.
pub struct Workflow(Vec<String>);

impl Workflow {
    pub fn read(project: &Project, platform: &str) -> Result<Self> {
        Ok(Self::parse(
            &files::read_text(&project.path("workflow.md"))?.unwrap_or_default(),
            platform,
        ))
    }

    pub fn parse(text: &str, platform: &str) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let closers: std::collections::HashSet<&str> = lines
            .iter()
            .filter_map(|line| tag(line)?.strip_prefix('/'))
            .collect();
        let mut kept: Vec<String> = Vec::new();
        let mut fence: Option<&str> = None;
        let is_meant = |names: &str| {
            platform.is_empty()
                || names
                    .split(',')
                    .any(|name| name.trim().to_lowercase().starts_with(platform))
        };
        for line in lines {
            match tag(line).filter(|tag| !tag.contains("workflow-state:")) {
                Some(names) if closers.contains(names) => fence = Some(names),
                Some(closer) if fence.is_some() && closer.strip_prefix('/') == fence => {
                    fence = None
                }
                _ if fence.is_none_or(is_meant) => kept.push(line.to_owned()),
                _ => {}
            }
        }
        Self(kept)
    }

    /// The text of `[workflow-state:STATE]`; the last one, if there are several.
    pub fn block(&self, state: &str) -> Option<String> {
        let is = |line: &String, prefix: &str| {
            tag(line)
                .and_then(|tag| tag.strip_prefix(prefix))
                .is_some_and(|name| name.eq_ignore_ascii_case(state))
        };
        let end = self
            .0
            .iter()
            .rposition(|line| is(line, "/workflow-state:"))?;
        let start = self.0[..end]
            .iter()
            .rposition(|line| is(line, "workflow-state:"))?;
        Some(self.0[start + 1..end].join("\n").trim().to_owned()).filter(|block| !block.is_empty())
    }

    /// From `## Phase Index` up to `## Phase 1`, or else all of it, without the state blocks.
    pub fn summary(&self) -> String {
        let start = self
            .0
            .iter()
            .position(|line| line.starts_with("## Phase Index"));
        let lines = self.0[start.unwrap_or(0)..]
            .iter()
            .take_while(|line| start.is_none() || !line.starts_with("## Phase 1"));
        let mut summary = String::new();
        let mut in_block = false;
        for line in lines {
            match tag(line).filter(|tag| tag.contains("workflow-state:")) {
                Some(tag) => in_block = !tag.starts_with('/'),
                None if in_block || (line.is_empty() && summary.ends_with("\n\n")) => {}
                None => summary.extend([line, "\n"]),
            }
        }
        summary.trim().to_owned()
    }
}

fn tag(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']')
}

#[cfg(test)]
mod tests {
    use super::Workflow;
    use crate::property::{check, soup};

    #[test]
    fn the_last_block_is_found_after_any_text_and_stays_out_of_the_summary() {
        let words = &[
            "\n[workflow-state:a]\n",
            "\n[/workflow-state:a]\n",
            "\n[Codex]\n",
            "\n[/Codex]\n",
            "\n## Phase Index\n",
            "[",
            "x",
        ];
        check((soup(words), "BODY[a-z登 \n]{0,20}"), |(before, body)| {
            let workflow = Workflow::parse(
                &format!("{before}\n[workflow-state:A]\n{body}\n[/workflow-state:a]\n"),
                "codex",
            );
            assert_eq!(workflow.block("a").as_deref(), Some(body.trim()));
            assert!(!workflow.summary().contains("BODY"));
            assert_eq!(
                Workflow::parse(
                    &format!(
                        "{before}\n[Kiro]\n[workflow-state:b]\nx\n[/workflow-state:b]\n[/Kiro]"
                    ),
                    "codex"
                )
                .block("b"),
                None
            );
        });
    }
}
