//! `trellis journal`: adds an entry to the developer's journal.

use std::path::PathBuf;

use super::{Global, open_project, output};
use crate::config::Housekeeping;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::journal::Entry;
use crate::{files, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record a session in your journal
    Add(AddArgs),
}

#[derive(clap::Args)]
pub struct AddArgs {
    #[arg(long)]
    title: String,
    #[arg(long, default_value = "", hide_default_value = true)]
    summary: String,
    /// The session's commits, separated by commas
    #[arg(long, value_delimiter = ',')]
    commit: Vec<String>,
    /// A file with the details
    #[arg(long, value_name = "FILE", conflicts_with = "stdin")]
    content_file: Option<PathBuf>,
    /// Read the details from standard input
    #[arg(long)]
    stdin: bool,
    #[arg(long)]
    package: Option<String>,
    /// [default: the current branch]
    #[arg(long)]
    branch: Option<String>,
    /// A change that was made; may be repeated
    #[arg(long)]
    change: Vec<String>,
    /// A test that was run; may be repeated
    #[arg(long)]
    test: Vec<String>,
    /// What is left to do; may be repeated
    #[arg(long)]
    next_step: Vec<String>,
}

pub fn run(global: &Global, Command::Add(args): Command) -> Result<u8> {
    let project = open_project()?;
    let housekeeping = Housekeeping::load(&project)?;
    let git = Git::unchecked(&project.here);
    let content = match &args.content_file {
        Some(path) => files::read_text(path)?
            .ok_or_else(|| Error::input(format!("{} does not exist", path.display())))?,
        None if args.stdin => files::decode(
            &files::read_start("/dev/stdin".as_ref(), files::MAX_BYTES)?,
            "standard input",
        )?,
        None => String::new(),
    };
    let mut commits = Vec::new();
    for id in args
        .commit
        .iter()
        .filter(|id| !["", "-"].contains(&id.trim()))
    {
        // The journal is kept outside a repository too, where there is no subject to add.
        let subject = match git.history().commit_of(id.trim()) {
            Ok(Some(commit)) => {
                git.run(&["log", "-1", "--no-show-signature", "--format=%s", &commit])?
            }
            Ok(None) | Err(_) => String::new(),
        };
        commits.push((text::one_line(id, 64), subject));
    }
    let entry = Entry {
        commits,
        title: args.title,
        summary: args.summary,
        content: content.trim().to_owned(),
        changes: args.change,
        tests: args.test,
        next_steps: args.next_step,
        package: housekeeping.package(args.package)?,
        branch: args
            .branch
            .or_else(|| git.branches().current().ok().flatten()),
    };
    let (number, path) = project.add_to_journal(&entry, housekeeping.max_journal_lines()?)?;
    let path = project.show(&path);
    let added = serde_json::json!({"session": number, "path": path});
    global.print(&added, || {
        output::line(format!("Session {number} is in {path}"))
    });
    Ok(0)
}
