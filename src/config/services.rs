//! The `services` key: the servers that gates need. Those that are built in are the files of `manifests/services`.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::order::ordered;
use super::values::{timeout_or, variables};
use super::yaml::{self, Text, or_empty};
use crate::error::Result;
use crate::manifests;
use crate::process::services::{Preparation, Service};

const MOST_SERVICES: usize = 30;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceLayer {
    /// postgres, redis or mariadb, in place of `run`.
    uses: Option<Text>,
    /// A command that serves on `$PORT`, with its files in `$DATA`.
    run: Option<Text>,
    /// A command that passes once it is ready. Default: its port answers, or `run` has passed.
    ready: Option<Text>,
    /// Services that start first.
    #[serde(default)]
    needs: Vec<Text>,
    /// Variables for it and its users. They may name `$PORT`, `$DATA` and earlier variables.
    #[serde(default, deserialize_with = "or_empty")]
    env: IndexMap<Text, String>,
    /// To get ready; default 1m.
    timeout: Option<Text>,
}

/// A built-in service. Its commands begin with `shell.sh`, and then with its own `start`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// The names of the container images that it stands in for.
    pub images: Vec<String>,
    /// The port on which those listen.
    pub port: u16,
    /// The variables of those images that it understands too.
    pub understands: Vec<String>,
    start: String,
    version: String,
    prepare: Option<String>,
    run: String,
    ready: Option<String>,
    env: IndexMap<String, String>,
}

/// All services of a configuration, each after those that it needs.
#[derive(Debug, Clone, Default)]
pub struct Services(Vec<(Service, Vec<String>)>);

impl Manifest {
    /// Each with its name.
    pub fn all() -> Result<Vec<(String, Self)>> {
        let files = manifests::folder("services");
        let yaml = files
            .iter()
            .filter_map(|(file, text)| Some((file.strip_suffix(".yaml")?, file, text)));
        yaml.map(|(name, file, text)| Ok((name.to_owned(), yaml::parse(file, text)?)))
            .collect()
    }
}

/// A later file may add services. One that it replaced would change what the project's gates test.
pub fn merge(
    all: &mut IndexMap<Text, ServiceLayer>,
    later: IndexMap<Text, ServiceLayer>,
) -> Result<()> {
    for (name, layer) in later {
        if let Some(earlier) = all.keys().find(|other| other.value == name.value) {
            let message = format!(
                "the service `{}` is already defined at {}",
                name.value, earlier.place
            );
            return Err(name.error(message).remedy("give this one another name"));
        }
        if all.len() == MOST_SERVICES {
            return Err(name
                .error(format!("there may be {MOST_SERVICES} services"))
                .remedy("join some in a script"));
        }
        all.insert(name, layer);
    }
    Ok(())
}

impl Services {
    pub(super) fn resolve(layers: &IndexMap<Text, ServiceLayer>) -> Result<Self> {
        let layers = Vec::from_iter(layers);
        let mut services = Vec::new();
        for (name, layer) in ordered("service", &layers, |(name, layer)| {
            (&name.value, &layer.needs)
        })? {
            let needs = layer.needs.iter().map(|need| need.value.clone());
            services.push((service(name, layer)?, needs.collect()));
        }
        Ok(Self(services))
    }

    /// Those with `names` and all that they need, in the order in which they start.
    pub(super) fn with_needs(&self, names: &[Text]) -> Result<Vec<Service>> {
        let known = || self.0.iter().map(|(service, _)| service.name.as_str());
        if let Some(name) = names
            .iter()
            .find(|name| !known().any(|known| known == name.value))
        {
            return Err(name
                .error(format!("there is no service `{}`", name.value))
                .suggest(&name.value, known()));
        }
        let mut wanted = Vec::from_iter(names.iter().map(|name| &name.value));
        for (service, needs) in self.0.iter().rev() {
            if wanted.contains(&&service.name) {
                wanted.extend(needs);
            }
        }
        let services = self.0.iter().map(|(service, _)| service);
        Ok(services
            .filter(|service| wanted.contains(&&service.name))
            .cloned()
            .collect())
    }
}

/// A digest of what the files say of `services`. A new release of a built-in one changes no gate.
pub(super) fn digest_of(services: &[Service]) -> String {
    let written = |service: &Service| match &service.uses {
        Some(uses) => serde_json::json!([uses, service.env]).to_string(),
        None => serde_json::json!([service.run, service.ready, service.env]).to_string(),
    };
    crate::text::digest(services.iter().map(written))
}

fn service(name: &Text, layer: &ServiceLayer) -> Result<Service> {
    let fits = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    if name.value.is_empty() || !name.value.chars().all(fits) {
        return Err(name
            .error("this cannot be a service's name")
            .remedy("use letters, digits, `-`, `_` and `.`"));
    }
    let mut service = Service {
        name: name.value.clone(),
        uses: None,
        run: String::new(),
        ready: None,
        env: IndexMap::new(),
        timeout: timeout_or(&layer.timeout, DEFAULT_TIMEOUT)?,
        preparation: None,
    };
    match (&layer.uses, &layer.run) {
        (Some(uses), None) => build_in(&mut service, uses, layer)?,
        (None, Some(run)) => service.run = run.command()?,
        _ => {
            let error = name.error(format!(
                "the service `{}` needs either `uses` or `run`",
                name.value
            ));
            return Err(
                error.remedy("write {uses: postgres}, or {run: 'npm start -- --port $PORT'}")
            );
        }
    }
    if let Some(ready) = &layer.ready {
        service.ready = Some(ready.command()?);
    }
    service.env.extend(variables::<Vec<_>>(&layer.env)?);
    Ok(service)
}

fn build_in(service: &mut Service, uses: &Text, layer: &ServiceLayer) -> Result<()> {
    let all = Manifest::all()?;
    let (name, manifest) = uses.choose_among("`uses`", &all, |(name, _)| name)?;
    // They go into an address and into SQL as they are.
    let fits = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let is_plain = |value: &String| !value.is_empty() && value.chars().all(fits);
    if let Some((variable, _)) = layer.env.iter().find(|(variable, value)| {
        manifest.understands.contains(&variable.value) && !is_plain(value)
    }) {
        return Err(variable
            .error(format!("{} cannot have this value", variable.value))
            .remedy("use ASCII letters, digits, `_` and `-`"));
    }
    let shell = manifests::text("services/shell.sh")?;
    let script = |command: &String| format!("{shell}{}\n{command}", manifest.start);
    service.uses = Some(name.clone());
    service.run = script(&manifest.run);
    service.ready = manifest.ready.as_ref().map(script);
    service.env = manifest.env.clone();
    service.preparation = manifest.prepare.as_ref().map(|prepare| Preparation {
        version: script(&manifest.version),
        run: script(prepare),
        folder: None,
    });
    Ok(())
}
