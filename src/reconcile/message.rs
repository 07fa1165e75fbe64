//! What a task's commits say. The default passes commitlint's conventional preset.

use super::desired::Desired;
use super::state::{Merge, Occasion, State};
use crate::config::Names;
use crate::error::Result;
use crate::forge::defused;
use crate::git::FileChange;
use crate::project::Task;
use crate::text;

const LONGEST_LINE: usize = 100;
const WRAPPED_AT: usize = 80;
const LISTED_FILES: usize = 20;

text::patterns! {
    /// A first line, with its type, scope and mark of a breaking change if it has those.
    CONVENTIONAL = r"^(?:(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\(([^()]{1,40})\))?(!)?: )?(.+)";
}

/// What one commit is about.
pub struct Topic {
    /// `None` is the task's own type.
    kind: Option<&'static str>,
    title: String,
    body: String,
    /// The first line, as an agent has proposed it.
    proposed: Option<String>,
}

impl Topic {
    pub fn of_task(task: &Task, state: &State) -> Self {
        Self {
            proposed: state.subject.clone(),
            kind: None,
            title: task.title().to_owned(),
            body: task.text("description").unwrap_or_default().to_owned(),
        }
    }

    /// A later commit, which makes `changes`.
    pub fn of_follow_up(state: &State, changes: &[FileChange]) -> Self {
        let occasion = state.delivery.occasion.as_ref();
        let names = changes
            .iter()
            .map(|change| change.path.rsplit('/').next().unwrap_or_default());
        let files = text::list(names, 2);
        let (kind, title, why) = match occasion {
            _ if changes.is_empty() => (
                Some("chore"),
                "Record the approval of protected changes".to_owned(),
                "",
            ),
            Some(Occasion::Request(request)) => (
                None,
                request.lines().next().unwrap_or_default().to_owned(),
                request.as_str(),
            ),
            Some(Occasion::Documents) => (
                None,
                format!("Follow the changed requirements in {files}"),
                "",
            ),
            Some(Occasion::Feedback(summary)) => {
                (Some("fix"), format!("Address {summary} in {files}"), "")
            }
            Some(Occasion::Repair(failure)) => (
                Some("fix"),
                format!("Repair {files} to pass the gates"),
                failure.as_str(),
            ),
            None => (Some("chore"), format!("Update {files}"), ""),
        };
        let mut body = if why == title {
            String::new()
        } else {
            format!("{why}\n\n")
        };
        for change in changes.iter().take(LISTED_FILES) {
            body += &format!("{} {}\n", change.kind, text::one_line(&change.path, 90));
        }
        let proposed = state.generation.subject.clone().filter(|_| kind.is_none());
        Self {
            kind,
            title,
            body,
            proposed,
        }
    }

    /// The first line of the message.
    pub fn header(&self, desired: &Desired) -> Result<String> {
        let message = self.message(desired)?;
        Ok(message.lines().next().unwrap_or_default().to_owned())
    }

    /// The message, without its trailers. A template of one line takes the place of the first line alone.
    pub fn message(&self, desired: &Desired) -> Result<String> {
        let mut names = Names::of(&desired.task);
        names.kind = self.kind.map_or(names.kind, str::to_owned);
        names.title = defused(&text::one_line(&self.title, 250));
        names.description = wrapped(&text::printable(self.body.trim()));
        let mut scope = names.has_scope.then(|| names.scope.clone());
        let mut words = names.title.clone();
        let mut mark = "";
        let proposed = self.proposed.as_deref();
        let proposed = proposed.filter(|_| desired.config.commit.is_none());
        if let (Some(form), Some(line)) = (&*CONVENTIONAL, proposed)
            && let Some(parts) = form.captures(line)
        {
            if let Some(kind) = parts.get(1) {
                names.kind = kind.as_str().to_owned();
            }
            scope = scope.or(parts.get(2).map(|scope| scope.as_str().to_owned()));
            mark = parts.get(3).map_or("", |mark| mark.as_str());
            words = parts[4].to_owned();
        }
        let scope = scope.map(|scope| format!("({scope})")).unwrap_or_default();
        let opening = format!("{}{scope}{mark}: ", names.kind);
        names.subject =
            Names::subject_of(&words, LONGEST_LINE.saturating_sub(opening.chars().count()));
        names.subject = defused(&names.subject);
        let mut header = defused(&format!("{opening}{}", names.subject));
        if let Some(template) = &desired.config.commit {
            header = template.render(&names)?;
        }
        let is_whole = !names.subject.ends_with('…') && proposed.is_none();
        let says_no_more = is_whole && self.body.trim() == self.title.trim();
        let mut parts = vec![header.clone()];
        if !header.contains('\n') && !says_no_more {
            let title = self.title.trim_end_matches('…');
            if !is_whole && !self.body.trim().starts_with(title) {
                parts.push(wrapped(&names.title));
            }
            parts.push(names.description);
        }
        parts.retain(|part| !part.is_empty());
        Ok(parts.join("\n\n"))
    }
}

/// The message of a merge. Git's log shows no diff for one, so it says what else the commit holds.
pub fn of_merge(merge: &Merge, occasion: Option<&Occasion>) -> String {
    let mut parts = vec![format!("Merge branch '{}'", merge.from)];
    if !merge.conflicts.is_empty() {
        let paths = text::list(&merge.conflicts, LISTED_FILES);
        parts.push(format!("It resolves conflicts in {paths}."));
    }
    parts.extend(occasion.map(|occasion| match occasion {
        Occasion::Request(request) => format!("It also follows a request: {request}"),
        Occasion::Documents => "It also follows the changed requirements.".to_owned(),
        Occasion::Feedback(summary) => format!("It also addresses {summary}."),
        Occasion::Repair(failure) => format!("It holds an agent's repair of this: {failure}"),
    }));
    wrapped(&text::printable(&parts.join("\n\n")))
}

/// Lines that are short enough stay as their author broke them.
fn wrapped(body: &str) -> String {
    let line = |line: &str| {
        if line.chars().map(char::len_utf16).sum::<usize>() <= LONGEST_LINE {
            return line.to_owned();
        }
        textwrap::fill(line, WRAPPED_AT)
    };
    // Last, since a line that was broken here may begin as a trailer does.
    defused(&body.lines().map(line).collect::<Vec<_>>().join("\n"))
}
