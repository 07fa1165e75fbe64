//! Proposes services from the containers that the project's CI starts, or else from those of its Compose file.

use std::collections::BTreeMap;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::proposal::{Proposal, Service};
use super::root::{Root, entries, items, texts};
use crate::config::ServiceManifest;
use crate::error::{Error, Result};
use crate::text;

const COMPOSE_FILES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yml",
    "docker-compose.yaml",
];

type Variables = BTreeMap<String, String>;

/// One container, as a file describes it.
pub struct Container {
    name: String,
    image: String,
    own: Variables,
    /// The variables of what uses it, of which some say how to reach it.
    users: Variables,
}

/// Those of a map, or of a list of `NAME=value`.
fn variables<'a>(places: impl IntoIterator<Item = &'a Value>) -> Variables {
    let mut all = Variables::new();
    for place in places {
        let listed = texts(place)
            .into_iter()
            .filter_map(|line| line.split_once('='));
        all.extend(listed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let plain = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        all.extend(entries(place).map(|(name, value)| (name.clone(), plain(value))));
    }
    all
}

impl Container {
    /// Those of one job of GitHub Actions.
    pub fn of_workflow(workflow: &Value, job: &Value) -> Vec<Self> {
        let places = [workflow, job].into_iter().chain(items(&job["steps"]));
        let users = variables(places.map(|place| &place["env"]));
        Self::of_map(&job["services"], "env", &users)
    }

    /// Those of one job of GitLab CI, whose variables go to its services too.
    pub fn of_pipeline(pipeline: &Value, job: &Value) -> Vec<Self> {
        let users = variables([&pipeline["variables"], &job["variables"]]);
        let listed = [job, &pipeline["default"], pipeline]
            .into_iter()
            .find_map(|place| place["services"].as_array());
        let one = |service: &Value| {
            let image = service.as_str().or(service["name"].as_str())?;
            let mut own = users.clone();
            own.extend(variables([&service["variables"]]));
            Some(Self {
                name: service["alias"]
                    .as_str()
                    .unwrap_or(program_of(image))
                    .to_owned(),
                image: image.to_owned(),
                own,
                users: users.clone(),
            })
        };
        listed.into_iter().flatten().filter_map(one).collect()
    }

    fn of_compose(root: &Root) -> Vec<Self> {
        let Some(name) = COMPOSE_FILES.iter().find(|name| root.has(name)) else {
            return Vec::new();
        };
        let services = &root.yaml(name)["services"];
        let built = entries(services).filter(|(_, service)| service.get("build").is_some());
        Self::of_map(
            services,
            "environment",
            &variables(built.map(|(_, service)| &service["environment"])),
        )
    }

    fn of_map(services: &Value, key: &str, users: &Variables) -> Vec<Self> {
        let one = |(name, service): (&String, &Value)| {
            Some(Self {
                name: name.clone(),
                image: service["image"]
                    .as_str()
                    .filter(|_| service.get("build").is_none())?
                    .to_owned(),
                own: variables([&service[key]]),
                users: users.clone(),
            })
        };
        entries(services).filter_map(one).collect()
    }

    /// `DB_` for `DB_HOST`, if that variable names this container's host.
    fn stem_of_host<'a>(
        &self,
        variable: &'a str,
        value: &str,
        manifest: &ServiceManifest,
    ) -> Option<&'a str> {
        let stem = ["HOST", "HOSTNAME", "SERVER"]
            .iter()
            .find_map(|end| variable.strip_suffix(end))?;
        let words = stem.to_lowercase();
        let is_database = !manifest.understands.is_empty()
            && ["db", "database"]
                .iter()
                .any(|word| words.starts_with(word));
        let is_its_kind = is_database || manifest.images.iter().any(|image| words.contains(image));
        (value == self.name || (is_its_kind && ["localhost", "127.0.0.1"].contains(&value)))
            .then_some(stem)
    }

    /// The variables that lead its users to the built-in service in its place.
    fn env(&self, manifest: &ServiceManifest) -> Result<Variables> {
        let (name, port) = (regex_lite::escape(&self.name), manifest.port);
        let pattern = format!(
            r"(@|//)({name}|localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+|:\$\{{\{{.*?\}}\}})?(/|\?|$)"
        );
        let address = Regex::new(&pattern).map_err(Error::environment)?;
        let mut env = self.own.clone();
        env.retain(|name, _| manifest.understands.contains(name));
        let is_own = |value: &String| {
            self.own.values().any(|own| own == value) && value.contains(char::is_alphabetic)
        };
        for (variable, value) in &self.users {
            let is_its_address = value.contains(&format!(":{port}"))
                || manifest.images.iter().any(|image| value.starts_with(image));
            let here = if address.is_match(value) && is_its_address {
                address
                    .replace(value, |found: &Captures| {
                        format!("{}127.0.0.1:$PORT{}", &found[1], &found[4])
                    })
                    .into_owned()
            } else if *value == port.to_string()
                || value.contains(&format!("services.{}.ports", self.name))
            {
                "$PORT".to_owned()
            } else if let Some(stem) = self.stem_of_host(variable, value, manifest) {
                // With no port, the tests would go to the server that the machine has.
                env.insert(format!("{stem}PORT"), "$PORT".to_owned());
                "127.0.0.1".to_owned()
            } else if is_own(value) && !manifest.understands.is_empty() && self.own != self.users {
                value.clone()
            } else {
                continue;
            };
            env.insert(variable.clone(), here);
        }
        // What CI or Compose would fill in is not known here.
        env.retain(|_, value| !value.replace("$PORT", "").contains('$'));
        Ok(env)
    }
}

/// `postgres` for `docker.io/library/postgres:16`.
fn program_of(image: &str) -> &str {
    let name = image
        .split(['@', '$'])
        .next()
        .unwrap_or(image)
        .rsplit('/')
        .next()
        .unwrap_or(image);
    name.split(':').next().unwrap_or(name)
}

/// Gives the gates that run tests one service of each kind among `of_ci`.
pub fn propose(root: &Root, of_ci: &[Container], proposal: &mut Proposal) -> Result<()> {
    let of_compose = Container::of_compose(root);
    let manifests = ServiceManifest::all()?;
    for container in if of_ci.is_empty() { &of_compose } else { of_ci } {
        let program = program_of(&container.image).to_owned();
        let is_proposed = |uses: &String| proposal.services.iter().any(|known| known.uses == *uses);
        match manifests
            .iter()
            .find(|(_, manifest)| manifest.images.contains(&program))
        {
            Some((uses, _)) if is_proposed(uses) => {}
            Some((uses, manifest)) => proposal.services.push(Service {
                uses: uses.clone(),
                env: container.env(manifest)?,
            }),
            None => {
                let image = text::one_line(&container.image, 100);
                let note = format!(
                    "No service is built in for {image}. If the tests need it, give it a `run` command under `services`."
                );
                if !proposal.notes.contains(&note) {
                    proposal.notes.push(note);
                }
            }
        }
    }
    let names = Vec::from_iter(proposal.services.iter().map(|service| service.uses.clone()));
    for gate in proposal.gates.iter_mut().filter(|gate| gate.runs_tests()) {
        gate.services.clone_from(&names);
    }
    if !names.is_empty() {
        proposal.notes.push(format!(
            "Each run of the tests gets its own {}. `trellis doctor --run` tries that.",
            names.join(" and ")
        ));
    }
    Ok(())
}
