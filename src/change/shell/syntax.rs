//! Finds the simple commands of a shell command line, and the directories in which each may run.
//!
//! Nothing is run, so every branch counts as taken. What cannot be known without running it, such as a variable from
//! the environment, is marked as unknown and never guessed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use brush_parser::ast::{
    AndOr, AndOrList, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item,
    CompoundCommand, CompoundList, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Pipeline,
    SimpleCommand,
};
use brush_parser::word::{self, Parameter, ParameterExpr, WordPiece, WordPieceWithSource};
use brush_parser::{Parser, ParserOptions};

use crate::project::normalize;

/// Each `cd` that may or may not happen doubles the directories.
const MOST_DIRECTORIES: usize = 16;

/// Stands in a word for a part that only running the command would tell.
pub const UNKNOWN: char = '\0';

/// One simple command, with quotes removed.
pub struct Call {
    pub words: Vec<String>,
    /// The character at which its program's name begins.
    pub start: Option<usize>,
    /// The file on its standard input.
    pub input: Option<String>,
    /// From the project's root.
    pub dirs: BTreeSet<PathBuf>,
}

/// The calls of `command`, which starts in `dir`. `None` if it is not a command line that we can read.
pub fn calls(command: &str, dir: &Path) -> Option<Vec<Call>> {
    Some(Reader::of(command, dir)?.calls)
}

/// `command`, with `prefix` put before each value that it gives to the variable `name`.
///
/// A value is left alone if it may be empty or has the variable in it, and so is one inside quotes or `$(…)`.
pub fn with_prefix(command: &str, name: &str, prefix: &str) -> String {
    let mut edited = command.to_owned();
    let reader = command
        .contains(name)
        .then(|| Reader::of(command, Path::new("")));
    let assignments = reader.flatten().unwrap_or_default().assignments;
    for (assigned, start) in assignments.into_iter().rev() {
        if assigned == name
            && let Some((at, _)) = command.char_indices().nth(start + name.len() + 1)
        {
            edited.insert_str(at, prefix);
        }
    }
    edited
}

#[derive(Default)]
struct Reader {
    /// Each variable that is given a whole new value, with the character at which its name begins.
    assignments: Vec<(String, usize)>,
    calls: Vec<Call>,
    dirs: BTreeSet<PathBuf>,
    /// The variables that the command line itself sets.
    variables: BTreeMap<String, String>,
}

impl Reader {
    fn of(command: &str, dir: &Path) -> Option<Self> {
        let mut reader = Self {
            dirs: BTreeSet::from([dir.to_owned()]),
            ..Self::default()
        };
        reader.text(command)?;
        Some(reader)
    }

    fn text(&mut self, command: &str) -> Option<()> {
        if is_too_complex(command) {
            return None;
        }
        let program = Parser::new(command.as_bytes(), &ParserOptions::default())
            .parse_program()
            .ok()?;
        for list in &program.complete_commands {
            self.list(list)?;
        }
        Some(())
    }

    fn list(&mut self, list: &CompoundList) -> Option<()> {
        for item in &list.0 {
            self.chain(&item.0)?;
        }
        Some(())
    }

    /// A chain of `&&` and `||` may end after any of its parts.
    fn chain(&mut self, chain: &AndOrList) -> Option<()> {
        self.pipeline(&chain.first)?;
        let mut reached = self.dirs.clone();
        for next in &chain.additional {
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = next;
            if matches!(next, AndOr::Or(_)) {
                self.dirs.clone_from(&reached);
            }
            self.pipeline(pipeline)?;
            reached.extend(self.dirs.iter().cloned());
        }
        self.dirs = reached;
        (self.dirs.len() <= MOST_DIRECTORIES).then_some(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Option<()> {
        if let [only] = &pipeline.seq[..] {
            return self.command(only);
        }
        for command in &pipeline.seq {
            self.in_subshell(|reader| reader.command(command))?;
        }
        Some(())
    }

    fn in_subshell(&mut self, read: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        let before = self.dirs.clone();
        read(self)?;
        self.dirs = before;
        Some(())
    }

    /// Reads a list that may not run.
    fn branch(&mut self, list: &CompoundList) -> Option<()> {
        let before = self.dirs.clone();
        self.list(list)?;
        self.dirs.extend(before);
        Some(())
    }

    fn command(&mut self, command: &Command) -> Option<()> {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, _) => self.compound(compound),
            Command::Function(function) => {
                let before = self.dirs.clone();
                self.compound(&function.body.0)?;
                self.dirs.extend(before);
                self.variables
                    .insert(format!("{}()", function.fname.value), String::new());
                Some(())
            }
            Command::ExtendedTest(..) => Some(()),
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Option<()> {
        match compound {
            CompoundCommand::Arithmetic(_) => Some(()),
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => {
                self.in_subshell(|reader| reader.list(&subshell.list))
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.in_subshell(|reader| reader.command(&coprocess.body))
            }
            CompoundCommand::ArithmeticForClause(clause) => self.branch(&clause.body.list),
            CompoundCommand::ForClause(clause) => {
                for value in clause.values.iter().flatten() {
                    self.word(&value.value)?;
                }
                self.variables
                    .insert(clause.variable_name.clone(), UNKNOWN.into());
                self.branch(&clause.body.list)
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0)?;
                self.branch(&clause.1.list)
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value)?;
                for list in clause.cases.iter().filter_map(|case| case.cmd.as_ref()) {
                    self.branch(list)?;
                }
                Some(())
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition)?;
                self.branch(&clause.then)?;
                for other in clause.elses.iter().flatten() {
                    if let Some(condition) = &other.condition {
                        self.branch(condition)?;
                    }
                    self.branch(&other.body)?;
                }
                Some(())
            }
        }
    }

    fn simple(&mut self, simple: &SimpleCommand) -> Option<()> {
        let mut call = Call {
            words: Vec::new(),
            start: simple
                .word_or_name
                .as_ref()
                .and_then(|name| Some(name.loc.as_ref()?.start.index)),
            input: None,
            dirs: self.dirs.clone(),
        };
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut call)?;
        }
        if let Some(name) = &simple.word_or_name {
            call.words.push(self.word(&name.value)?);
        }
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut call)?;
        }
        match call.words.first().map(String::as_str) {
            Some("cd" | "pushd" | "popd") => {
                let target = call.words[1..].iter().find(|word| !word.starts_with('-'));
                let target = target.cloned().unwrap_or(UNKNOWN.into());
                self.dirs = self
                    .dirs
                    .iter()
                    .map(|dir| normalize(&dir.join(&target)))
                    .collect();
            }
            // A function's body has been read where it is defined.
            Some(name) if self.variables.contains_key(&format!("{name}()")) => {}
            _ => self.calls.push(call),
        }
        Some(())
    }

    fn item(&mut self, item: &Item, call: &mut Call) -> Option<()> {
        match item {
            Item::Word(word) => call.words.push(self.word(&word.value)?),
            Item::AssignmentWord(assignment, written) => {
                let (AssignmentName::VariableName(name), AssignmentValue::Scalar(value)) =
                    (&assignment.name, &assignment.value)
                else {
                    return None;
                };
                let value = self.word(&value.value)?;
                let is_assigned = call
                    .words
                    .first()
                    .is_none_or(|program| program == "export" || program == "env");
                let is_whole = !assignment.append && written.value.matches(name).count() == 1;
                if is_assigned && is_whole && value.contains(|c| c != UNKNOWN) {
                    self.assignments.extend(
                        written
                            .loc
                            .as_ref()
                            .map(|place| (name.clone(), place.start.index)),
                    );
                }
                if !call.words.is_empty() {
                    call.words.push(format!("{name}={value}"));
                }
                // Which of two assignments holds depends on the branches that are taken.
                let is_first = !self.variables.contains_key(name) && !assignment.append;
                self.variables
                    .insert(name.clone(), if is_first { value } else { UNKNOWN.into() });
            }
            Item::ProcessSubstitution(_, subshell) => {
                self.in_subshell(|reader| reader.list(&subshell.list))?;
                call.words.push(UNKNOWN.into());
            }
            Item::IoRedirect(IoRedirect::File(
                _,
                IoFileRedirectKind::Read,
                IoFileRedirectTarget::Filename(file),
            )) => {
                call.input = Some(self.word(&file.value)?);
            }
            Item::IoRedirect(_) => {}
        }
        Some(())
    }

    fn word(&mut self, written: &str) -> Option<String> {
        self.pieces(
            &word::parse(written, &ParserOptions::default()).ok()?,
            false,
        )
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource], is_quoted: bool) -> Option<String> {
        let mut text = String::new();
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(plain) if !is_quoted => {
                    text += &plain.replace(['*', '?'], &UNKNOWN.to_string())
                }
                WordPiece::Text(plain) | WordPiece::SingleQuotedText(plain) => text += plain,
                WordPiece::EscapeSequence(escaped) => {
                    text += escaped.strip_prefix('\\').unwrap_or(escaped)
                }
                WordPiece::DoubleQuotedSequence(inner) => text += &self.pieces(inner, true)?,
                WordPiece::TildeExpansion(_) => text.push('~'),
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::Named(name),
                    indirect: false,
                }) => match self.variables.get(name) {
                    // An unquoted value with spaces becomes several words.
                    Some(value) if is_quoted || !value.contains(' ') => text += value,
                    None if name == "PWD" => text.push('.'),
                    _ => text.push(UNKNOWN),
                },
                WordPiece::CommandSubstitution(inner)
                | WordPiece::BackquotedCommandSubstitution(inner) => {
                    // Its places count from its own start.
                    let count = self.assignments.len();
                    self.in_subshell(|reader| reader.text(inner))?;
                    self.assignments.truncate(count);
                    text.push(UNKNOWN);
                }
                _ => text.push(UNKNOWN),
            }
        }
        Some(text)
    }
}

/// The parser backtracks and recurses, so it is not given a command line past these.
const LONGEST: usize = 32 << 10;
const DEEPEST: usize = 8;
const MOST_COMPOUNDS: usize = 64;

fn is_too_complex(command: &str) -> bool {
    let mut depth: usize = 0;
    for c in command.chars() {
        match c {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            return true;
        }
    }
    let keywords = ["if", "for", "while", "until", "case", "coproc", "!"];
    let compounds = command
        .split([' ', '\t', '\n', ';'])
        .filter(|word| keywords.contains(word));
    // The parser never returns from some unfinished here-documents, and panics on a number that overflows.
    let has_long_number = command
        .split(|c: char| !c.is_ascii_digit())
        .any(|digits| digits.len() > 9);
    command.contains("<<")
        || has_long_number
        || command.len() > LONGEST
        || compounds.count() > MOST_COMPOUNDS
}
