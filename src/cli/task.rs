//! `trellis task`: makes, lists and edits the tasks' directories, and says which task is the current one. None of these
//! commands runs an agent.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::progress::Progress;
use super::{Global, TaskArg, open_project, output};
use crate::config::{self, Housekeeping};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::create::NewTask;
use crate::project::manifest::Manifest;
use crate::project::{ContextKey, Current, Lifecycle, Project, Task};
use crate::reconcile::{TaskStore, notify};
use crate::{files, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a task and print its path
    Create(CreateArgs),
    /// Mark tasks as in progress, and make the last the current one
    Start {
        #[arg(required = true, value_name = "TASK")]
        tasks: Vec<String>,
    },
    /// Leave the current task
    Finish,
    /// Print the current task's path; exit 1 if there is none
    Current {
        /// Also say how it was found
        #[arg(long)]
        source: bool,
    },
    /// List the tasks
    List(ListArgs),
    /// Complete a task and move it into the archive
    Archive { task: String },
    /// Add a file or directory to one of a task's manifests
    AddContext(AddArgs),
    /// Show a task's manifests
    ListContext(TaskArg),
    /// Set a field of task.json, such as branch, base-branch, scope, status or meta.KEY
    Set {
        task: String,
        key: String,
        value: String,
    },
    /// Make one task the child of another
    Link { parent: String, child: String },
    /// Undo `link`
    Unlink { parent: String, child: String },
}

pub fn run(global: &Global, command: Command) -> Result<u8> {
    let relink = |parent: &str, child: &str, change: fn(&Project, &Task, &Task) -> Result<()>| {
        let project = open_project()?;
        let child = project.task(child)?;
        change(&project, &project.task(parent)?, &child)?;
        Ok(report(global, &child))
    };
    match command {
        Command::Create(args) => create(global, args),
        Command::Start { tasks } => start(global, &tasks),
        Command::Finish => finish(global),
        Command::Current { source } => current(global, source),
        Command::List(args) => list(global, args),
        Command::Archive { task } => archive(global, &task),
        Command::AddContext(args) => add_context(global, args),
        Command::ListContext(task) => list_context(global, &task),
        Command::Set { task, key, value } => set(global, &task, &key, &value),
        Command::Link { parent, child } => relink(&parent, &child, Project::link),
        Command::Unlink { parent, child } => relink(&parent, &child, Project::unlink),
    }
}

/// Prints the path of the task that a command acted on.
fn report(global: &Global, task: &Task) -> u8 {
    global.print(&facts(task), || output::line(&task.path));
    0
}

fn facts(task: &Task) -> Value {
    json!({"task": task.name, "path": task.path, "status": task.status()})
}

#[derive(clap::Args)]
pub struct CreateArgs {
    title: String,
    /// The end of the directory's name [default: from the title]
    #[arg(short, long)]
    slug: Option<String>,
    /// The requirement; it becomes the start of prd.md
    #[arg(
        short,
        long,
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    description: String,
    #[arg(short, long)]
    assignee: Option<String>,
    #[arg(short, long, value_parser = ["P0", "P1", "P2", "P3"], ignore_case = true)]
    priority: Option<String>,
    /// backend, frontend, fullstack, test, docs, fix or refactor; it picks the first specs for the manifests
    #[arg(long, visible_alias = "type")]
    dev_type: Option<String>,
    #[arg(long)]
    package: Option<String>,
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// A task that has to be merged before this one starts
    #[arg(long, value_name = "TASK")]
    depends_on: Vec<String>,
    /// The branch to start from and merge into [default: the default branch]
    #[arg(long)]
    base_branch: Option<String>,
    /// An entry for the task's `meta`
    #[arg(long, value_name = "KEY=VALUE")]
    meta: Vec<String>,
    /// In a conversation, don't make it the current task
    #[arg(long)]
    no_start: bool,
}

fn create(global: &Global, args: CreateArgs) -> Result<u8> {
    let project = Project::open_or_begin(".".as_ref())?;
    let git = Git::unchecked(&project.root);
    let entry = |pair: &String| {
        let (key, value) = pair
            .split_once('=')
            .ok_or_else(|| Error::input(format!("--meta {pair}: write KEY=VALUE")))?;
        Ok((key.to_owned(), value.into()))
    };
    let parent = args.parent.map(|name| project.task(&name)).transpose()?;
    let dependencies = args
        .depends_on
        .iter()
        .map(|name| Ok(project.task(name)?.name))
        .collect::<Result<Vec<_>>>()?;
    let has_requirement = !args.description.trim().is_empty();
    if args.base_branch.is_none() {
        git.remotes().learn_default_branch()?;
    }
    let base_branch = args
        .base_branch
        .map_or_else(|| git.branches().default(), Ok)?;
    git.branches().check_name(&base_branch)?;
    let task = project.create_task(&NewTask {
        meta: args.meta.iter().map(entry).collect::<Result<_>>()?,
        name: None,
        title: args.title,
        slug: args.slug,
        description: args.description,
        assignee: args.assignee,
        priority: args.priority.map(|priority| priority.to_uppercase()),
        dev_type: args.dev_type.map(|kind| kind.to_lowercase()),
        package: Housekeeping::load(&project)?.package(args.package)?,
        base_branch,
    })?;
    project.add_default_context(&task)?;
    if !dependencies.is_empty() {
        config::write_depends_on(&task.dir, &dependencies)?;
    }
    if let Some(parent) = parent {
        project.link(&parent, &task)?;
    }
    if !args.no_start
        && let Some(key) = ContextKey::find(None)
    {
        project.point_at(Some(&key), &task)?;
    }
    after("create", global, &project, &task)?;
    report(global, &task);
    let name = text::quoted(&task.name);
    let first = if has_requirement {
        String::new()
    } else {
        format!("write the requirements in {}/prd.md. Then ", task.path)
    };
    output::note(format!(
        "Next: {first}`trellis reconcile {name}` runs it, or `trellis task start {name}` leaves it to `watch`"
    ));
    Ok(0)
}

fn after(event: &str, global: &Global, project: &Project, task: &Task) -> Result<()> {
    notify::after(event, project, task, &Progress::start(global)?.control)
}

fn start(global: &Global, names: &[String]) -> Result<u8> {
    let project = open_project()?;
    // One mistyped name starts none of them.
    let mut tasks = Vec::new();
    for name in names {
        let task = project.task(name)?;
        if task.is_archived() {
            return Err(Error::input(format!("{} is archived", task.path))
                .remedy("create a new task for more work"));
        }
        tasks.push(task);
    }
    let key = ContextKey::find(None);
    for task in &mut tasks {
        // Before the status changes, or `watch` could take the task in between.
        if key.is_some() {
            TaskStore::new(&project, &task.name).note(|notes| notes.is_reserved = true)?;
        }
        project.point_at(key.as_ref(), task)?;
        if task.lifecycle() == Lifecycle::Planning {
            *task = task.set(&project, "status", json!("in_progress"))?;
        }
        after("start", global, &project, task)?;
    }
    if global.json && tasks.len() > 1 {
        output::json(&tasks.iter().map(facts).collect::<Vec<_>>());
        return Ok(0);
    }
    for task in &tasks {
        report(global, task);
    }
    Ok(0)
}

fn finish(global: &Global) -> Result<u8> {
    let project = open_project()?;
    match project
        .leave_task(ContextKey::find(None).as_ref())?
        .map(|pointer| project.task(&pointer))
    {
        Some(Ok(task)) => {
            after("finish", global, &project, &task)?;
            return Ok(report(global, &task));
        }
        Some(Err(_)) => output::note("left a task that can no longer be read"),
        None => output::note("there was no current task"),
    }
    if global.json {
        output::json(&json!({"task": null}));
    }
    Ok(0)
}

fn current(global: &Global, with_source: bool) -> Result<u8> {
    let found = match open_project()?.current(ContextKey::find(None).as_ref()) {
        Current::Task { pointer, source } => Some((pointer, source)),
        Current::None | Current::Several(_) => None,
    };
    match &found {
        _ if global.json => {
            let (path, source) = found.clone().unzip();
            output::json(&json!({"path": path, "source": source}));
        }
        Some((pointer, source)) if with_source => {
            output::line(format!("{pointer}\nsource: {source}"))
        }
        Some((pointer, _)) => output::line(pointer),
        None => output::note("there is no current task; `trellis task start TASK` sets one"),
    }
    Ok(u8::from(found.is_none()))
}

fn archive(global: &Global, name: &str) -> Result<u8> {
    let project = open_project()?;
    let task = project.task(name)?;
    let Some(_lock) = TaskStore::new(&project, &task.name).lock()? else {
        output::note(format!(
            "another trellis is working on {}; stop that first",
            task.name
        ));
        return Ok(3);
    };
    let archived = project.archive(&task)?;
    if !task.is_archived() {
        after("archive", global, &project, &archived)?;
    }
    Ok(report(global, &archived))
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only those assigned to you
    #[arg(short, long)]
    mine: bool,
    /// Only those with this status
    #[arg(short, long)]
    status: Option<String>,
    /// List the archive instead, or one month of it
    #[arg(long, value_name = "YYYY-MM")]
    archived: Option<Option<String>>,
}

#[derive(Serialize)]
struct Row {
    task: String,
    path: String,
    title: String,
    status: String,
    priority: String,
    assignee: String,
    parent: String,
    current: bool,
}

fn list(global: &Global, args: ListArgs) -> Result<u8> {
    let project = open_project()?;
    let me = args.mine.then(|| project.named_developer()).transpose()?;
    let mut dirs = match &args.archived {
        Some(_) => project.archived_task_dirs(),
        None => project.task_dirs(),
    };
    if let Some(Some(month)) = &args.archived {
        dirs.retain(|dir| dir.parent().is_some_and(|parent| parent.ends_with(month)));
    }
    let current = project.current(ContextKey::find(None).as_ref());
    let row = |dir: &std::path::PathBuf| {
        let task = Task::load(&project, dir);
        let path = project.show(dir);
        let field = |key| {
            let text = task.as_ref().ok().and_then(|task| task.text(key));
            text.unwrap_or_default().to_owned()
        };
        Row {
            task: files::name(dir),
            title: task.as_ref().map_or_else(
                |error| error.message.clone(),
                |task| task.title().to_owned(),
            ),
            status: task.as_ref().map_or("invalid".to_owned(), Task::status),
            priority: field("priority"),
            assignee: field("assignee"),
            parent: field("parent"),
            current: matches!(&current, Current::Task { pointer, .. } if *pointer == path),
            path,
        }
    };
    let fits = |wanted: &Option<String>, value: &str| {
        wanted
            .as_ref()
            .is_none_or(|wanted| value.eq_ignore_ascii_case(wanted))
    };
    let mut rows: Vec<Row> = dirs.iter().map(row).collect();
    rows.retain(|row| fits(&me, &row.assignee) && fits(&args.status, &row.status));
    global.print(&rows, || print_tree(&rows));
    Ok(0)
}

/// Children stand indented below their parent.
fn print_tree(rows: &[Row]) {
    let parents: HashMap<&str, &str> = rows
        .iter()
        .map(|row| (row.task.as_str(), row.parent.as_str()))
        .collect();
    let lineage = |row: &Row| {
        let ancestors = std::iter::successors(Some(row.task.as_str()), |name| {
            parents
                .get(name)
                .copied()
                .filter(|parent| parents.contains_key(parent))
        });
        let mut lineage = Vec::from_iter(ancestors.take(10).map(str::to_owned));
        lineage.reverse();
        lineage
    };
    let mut ordered: Vec<(Vec<String>, &Row)> =
        rows.iter().map(|row| (lineage(row), row)).collect();
    ordered.sort_by(|a, b| a.0.cmp(&b.0));
    let cells = |(lineage, row): &(Vec<String>, &Row)| {
        let name = format!(
            "{}{}{}",
            if row.current { "* " } else { "  " },
            "  ".repeat(lineage.len() - 1),
            text::one_line(&row.task, 200)
        );
        let others = output::cells(
            200,
            &[&row.status, &row.priority, &row.assignee, &row.title],
        );
        [vec![name], others].concat()
    };
    output::table("", ordered.iter().map(cells));
}

const FIELDS: [&str; 11] = [
    "title",
    "description",
    "status",
    "priority",
    "assignee",
    "dev_type",
    "scope",
    "package",
    "branch",
    "base_branch",
    "notes",
];
const NULLABLE: [&str; 5] = ["dev_type", "scope", "package", "branch", "base_branch"];

fn set(global: &Global, name: &str, key: &str, value: &str) -> Result<u8> {
    let project = open_project()?;
    let task = project.task(name)?;
    if let Some(key) = key.strip_prefix("meta.") {
        let task = task.update(&project, |fields| {
            let mut meta = fields
                .get("meta")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            meta.insert(key.to_owned(), json!(value));
            fields.insert("meta".to_owned(), meta.into());
        })?;
        return Ok(report(global, &task));
    }
    let key = key.to_lowercase().replace('-', "_");
    let value = match key.as_str() {
        key if !FIELDS.contains(&key) => {
            return Err(Error::input(format!("`{key}` cannot be set"))
                .suggest(key, FIELDS.into_iter().chain(["meta.KEY"])));
        }
        key if value.is_empty() && NULLABLE.contains(&key) => Value::Null,
        "branch" | "base_branch" => {
            Git::unchecked(&project.root).branches().check_name(value)?;
            json!(value)
        }
        "package" => json!(Housekeeping::load(&project)?.package(Some(value.to_owned()))?),
        "priority" => json!(value.to_uppercase()),
        "status" | "dev_type" => json!(value.to_lowercase()),
        _ => json!(value),
    };
    let task = task.set(&project, &key, value)?;
    if key == "dev_type" {
        project.add_default_context(&task)?;
    }
    Ok(report(global, &task))
}

const MANIFESTS: [&str; 6] = ["implement", "check", "debug", "finish", "research", "spec"];

#[derive(clap::Args)]
pub struct AddArgs {
    task: String,
    /// implement, check, debug, finish or research
    manifest: String,
    /// A file or directory, from the project's root
    path: String,
    /// Why the role should read it
    reason: Option<String>,
}

fn add_context(global: &Global, args: AddArgs) -> Result<u8> {
    let project = open_project()?;
    let task = project.task(&args.task)?;
    let manifest = args.manifest.trim_end_matches(".jsonl").to_lowercase();
    if !MANIFESTS.contains(&manifest.as_str()) {
        return Err(Error::input(format!("there is no manifest `{manifest}`"))
            .suggest(&manifest, MANIFESTS));
    }
    let reason = args.reason.unwrap_or_default();
    project.add_context(&task, &manifest, &args.path, &reason)?;
    Ok(report(global, &task))
}

fn list_context(global: &Global, task: &TaskArg) -> Result<u8> {
    let project = open_project()?;
    let task = Task::load(&project, &task.dir(&project)?)?;
    let mut all = IndexMap::new();
    let mut table = Vec::new();
    for name in MANIFESTS {
        for row in Manifest::read(&project, &task.dir.join(format!("{name}.jsonl")))?.rows {
            let exists = row.paths(&project).is_ok_and(|paths| !paths.is_empty());
            table.push(vec![
                name.to_owned(),
                text::one_line(&row.file, 200) + if exists { "" } else { " (missing)" },
                text::one_line(&row.reason, 200),
            ]);
            all.entry(name)
                .or_insert_with(Vec::new)
                .push(json!({"file": row.file, "reason": row.reason, "exists": exists}));
        }
    }
    global.print(&all, || output::table("", table));
    Ok(0)
}
