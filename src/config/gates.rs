//! Gates: the commands whose success is the only proof.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::order::order;
use super::sandbox::SandboxPolicy;
use super::services::{Services, digest_of};
use super::values::variables;
use super::yaml::{At, Text, or_empty};
use crate::error::{Error, Result};
use crate::process::Footprint;
use crate::process::services::Service;
use crate::text;

const MAX_GATES: usize = 200;
const MAX_RETRIES: u32 = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// One command that has to pass, with all its settings resolved.
#[derive(Debug, Clone)]
pub struct Gate {
    pub name: String,
    pub run: String,
    /// It is skipped unless these pass.
    pub needs: Vec<String>,
    /// It starts once these have ended, passed or not: the order of a `verify` list.
    pub after: Vec<String>,
    /// `None` is everything.
    pub inputs: Option<Patterns>,
    /// The JUnit XML files that it writes. `None` leaves it to the runners that are known.
    pub report: Option<Patterns>,
    pub timeout: Duration,
    pub cache: bool,
    /// How many times it is run again before a failure counts.
    pub retries: u32,
    /// It may run while the gates of another task do.
    pub parallel: bool,
    pub has_network: bool,
    pub sandbox: SandboxPolicy,
    pub env: BTreeMap<String, String>,
    /// Each run gets its own instances of these, in this order.
    pub services: Vec<Service>,
    /// Only the task's own file has it.
    pub is_tasks_own: bool,
    /// Only an experiment has one. The verdict on a change always comes from the whole gate.
    pub focus: Option<Focus>,
    /// The most that it may use. Only a run on code that was broken on purpose is bounded.
    pub bounds: Footprint,
}

/// What an experiment wants of a gate's test runner. One that cannot be told runs as it always does.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Focus {
    /// The ids of the tests that matter, or none for all. A runner may run more.
    pub tests: Vec<String>,
    /// It is to stop at the first failure. Otherwise it is to go on past any.
    pub stops_early: bool,
    /// A runner that can is to try a failed test again at once, which spares a second start.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tries_twice: bool,
    /// A browser is to take a screenshot at the end of each test.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub takes_pictures: bool,
    /// It has these if it is the first look at a version of the change: the tests whose ids no run has told yet. They
    /// are names by their file, and no names is all of that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited: Option<BTreeMap<String, BTreeSet<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm: Option<Warm>,
}

/// A runner that can is to stay warm after its run, and to run the same tests on each of `faults`, and then on none.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Warm {
    /// Each is the texts of some files, by their whole paths. The lab fills them in.
    pub faults: Vec<BTreeMap<PathBuf, String>>,
    /// After this long, it leaves out the faults that are left.
    pub seconds: u64,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateLayer {
    /// Default: the command.
    pub name: Option<Text>,
    /// A command for `sh -c`, run in the project's root; exit 0 passes.
    pub run: Text,
    /// Gates that must pass first.
    #[serde(default)]
    pub needs: Vec<Text>,
    /// Globs of the files that the result depends on, and with `!` the packages that it does not. A script that the command
    /// runs always counts. Default, and if they match nothing or a link: all files.
    #[serde(default)]
    pub inputs: Vec<Text>,
    /// A glob, or a list of globs, of the JUnit XML files that the command writes.
    pub report: Option<At<Globs>>,
    /// Such as 90s or 2h; default 10m.
    pub timeout: Option<Text>,
    /// false runs it in every command, for a gate that depends on more than files.
    pub cache: Option<bool>,
    /// How many times it is run again before a failure counts; default 0, and at most 10.
    pub retries: Option<At<u32>>,
    /// true lets it run while another task's gates do.
    pub parallel: Option<bool>,
    /// false gives it no network and ports of its own, in a sandbox.
    pub network: Option<bool>,
    /// The services that it uses. It then runs while other tasks' gates do.
    #[serde(default)]
    pub services: Vec<Text>,
    /// Variables for the command.
    #[serde(default, deserialize_with = "or_empty")]
    pub env: IndexMap<Text, String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "this must be a glob or a list of globs")]
pub enum Globs {
    One(String),
    Many(Vec<String>),
}

/// Globs from the project's root. One that matches a directory matches all below it.
#[derive(Debug, Clone, Default)]
pub struct Patterns {
    pub written: Vec<String>,
    /// Only `inputs` have these: the folders that are written with `!`. `matches` knows nothing of them.
    pub left_out: Vec<String>,
    set: GlobSet,
}

impl Patterns {
    pub(super) fn new(patterns: &[Text]) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        let mut written = Vec::new();
        for pattern in patterns {
            let path = pattern.path()?;
            written.push(path.clone());
            let path = if path == "." {
                "**"
            } else {
                path.trim_start_matches('/')
            };
            if path.starts_with('!') {
                return Err(pattern
                    .error("patterns cannot be negated")
                    .remedy("list what is to match"));
            }
            for form in [path.to_owned(), format!("{path}/**")] {
                let glob = GlobBuilder::new(&form).literal_separator(true).build();
                set.add(
                    glob.map_err(|error| {
                        pattern.error(error).remedy("write a glob such as src/**")
                    })?,
                );
            }
        }
        Ok(Self {
            written,
            left_out: Vec::new(),
            set: set.build().map_err(Error::input)?,
        })
    }

    fn of_inputs(inputs: &[Text]) -> Result<Self> {
        let (negated, plain): (Vec<Text>, Vec<Text>) = inputs
            .iter()
            .cloned()
            .partition(|glob| glob.value.starts_with('!'));
        let mut patterns = Self::new(&plain)?;
        for folder in negated {
            if plain.is_empty() || folder.value.contains(['*', '?', '[', '{']) {
                return Err(folder
                    .error("`!` leaves one folder out of the other inputs")
                    .remedy("write it as ['**', '!packages/web']"));
            }
            patterns
                .left_out
                .push(format!("{}/", folder.value[1..].trim_matches('/')));
            patterns.written.push(folder.value);
        }
        Ok(patterns)
    }

    pub(super) fn extend(&mut self, more: Vec<Text>) -> Result<()> {
        let earlier = self.written.iter().map(|glob| At::new(glob.clone(), ""));
        *self = Self::new(&Vec::from_iter(earlier.chain(more)))?;
        Ok(())
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(path)
    }
}

impl Gate {
    /// A digest of the definitions of all `gates`.
    pub fn digest_of(gates: &[Self]) -> String {
        text::digest(gates.iter().map(Self::conditions))
    }
    /// The same gate, to be run whatever the others do.
    pub fn alone(&self) -> Self {
        Self {
            needs: Vec::new(),
            after: Vec::new(),
            ..self.clone()
        }
    }

    /// A digest of all that decides this gate's result, apart from the files.
    pub fn conditions(&self) -> String {
        let seal = self.sandbox.is_sealed.then(|| "sealed".to_owned());
        let more = Vec::from_iter(self.sandbox.digest().into_iter().chain(seal));
        if more.is_empty() {
            return self.definition();
        }
        text::digest([self.definition()].into_iter().chain(more))
    }

    /// A digest of what the gate itself says of that.
    pub fn definition(&self) -> String {
        let inputs = self.inputs.iter().flat_map(|inputs| &inputs.written);
        let env: Vec<String> = self
            .env
            .iter()
            .map(|(name, value)| format!("\0{name}={value}"))
            .collect();
        let report = self.report.iter().flat_map(|report| &report.written);
        let report: Vec<String> = report.map(|glob| format!("\0\0{glob}")).collect();
        let offline = (!self.has_network).then(|| "\0\0\0".to_owned());
        // One version of a change has one first look, whichever tests had failed before it.
        let focus = self.focus.as_ref().map(|focus| match focus.edited {
            Some(_) => "first look".to_owned(),
            None => serde_json::json!(focus).to_string(),
        });
        let services = (!self.services.is_empty()).then(|| digest_of(&self.services));
        let timeout = self.timeout.as_millis().to_string();
        text::digest(
            [&self.run, &timeout, &self.needs.join("\n")]
                .into_iter()
                .chain(inputs)
                .chain(&env)
                .chain(&report)
                .chain(&offline)
                .chain(&focus)
                .chain(&services),
        )
    }
}

fn retries(layer: &GateLayer) -> Result<u32> {
    match &layer.retries {
        Some(retries) if retries.value > MAX_RETRIES => Err(retries
            .error(format!("`retries` may be {MAX_RETRIES} at most"))
            .remedy("lower it; a gate that needs more proves little")),
        retries => Ok(retries.as_ref().map_or(0, |retries| retries.value)),
    }
}

fn report(layer: &GateLayer) -> Result<Option<Patterns>> {
    let Some(report) = &layer.report else {
        return Ok(None);
    };
    let globs = match &report.value {
        Globs::One(glob) => std::slice::from_ref(glob),
        Globs::Many(globs) => globs,
    };
    let globs: Vec<Text> = globs.iter().map(|glob| report.with(glob.clone())).collect();
    let is_outside = |glob: &&Text| glob.value.split('/').any(|part| part == "..");
    if let Some(glob) = globs.iter().find(is_outside) {
        return Err(glob
            .error("a report must lie inside the project")
            .remedy("give its path from the project's root"));
    }
    (!globs.is_empty())
        .then(|| Patterns::new(&globs))
        .transpose()
}

pub fn resolve(verify: &[Text], written: &[GateLayer], services: &Services) -> Result<Vec<Gate>> {
    let listed = verify.iter().map(|run| GateLayer {
        name: None,
        run: run.clone(),
        needs: Vec::new(),
        inputs: Vec::new(),
        report: None,
        timeout: None,
        cache: None,
        retries: None,
        parallel: None,
        network: None,
        services: Vec::new(),
        env: Default::default(),
    });
    let mut gates: Vec<(Gate, GateLayer)> = Vec::new();
    for (index, layer) in listed.chain(written.iter().cloned()).enumerate() {
        if index == MAX_GATES {
            return Err(layer
                .run
                .error(format!("there may be {MAX_GATES} gates"))
                .remedy("join some in a script"));
        }
        let name = layer.name.as_ref().unwrap_or(&layer.run);
        let gate = Gate {
            name: name.value.split_whitespace().collect::<Vec<_>>().join(" "),
            run: layer.run.command()?,
            needs: layer.needs.iter().map(|need| need.value.clone()).collect(),
            after: match gates.last() {
                Some((previous, _)) if index < verify.len() => vec![previous.name.clone()],
                _ => Vec::new(),
            },
            inputs: (!layer.inputs.is_empty())
                .then(|| Patterns::of_inputs(&layer.inputs))
                .transpose()?,
            report: report(&layer)?,
            timeout: layer
                .timeout
                .as_ref()
                .map_or(Ok(DEFAULT_TIMEOUT), Text::timeout)?,
            cache: layer.cache.unwrap_or(true),
            retries: retries(&layer)?,
            parallel: layer.parallel.unwrap_or(false),
            has_network: layer.network.unwrap_or(true),
            sandbox: SandboxPolicy::default(),
            env: variables(&layer.env)?,
            services: services.with_needs(&layer.services)?,
            is_tasks_own: false,
            focus: None,
            bounds: Footprint::UNBOUNDED,
        };
        match gates.iter().find(|(other, _)| other.name == gate.name) {
            None => gates.push((gate, layer)),
            Some((other, _)) if other.definition() == gate.definition() => {}
            Some((_, other)) => {
                let error = name.error(format!(
                    "the gate `{}` is already defined at {}",
                    gate.name, other.run.place
                ));
                return Err(error.remedy(
                    "gates add up and never replace each other: give this one another name",
                ));
            }
        }
    }
    let items: Vec<_> = gates
        .iter()
        .map(|(gate, layer)| (gate.name.as_str(), layer.needs.as_slice()))
        .collect();
    Ok(order("gate", &items)?
        .into_iter()
        .map(|index| gates[index].0.clone())
        .collect())
}
