//! What counts as loosening a configuration key. An agent can reach the files, so that waits for a person's approval.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Config;
use crate::process::secrets::redact;
use crate::text;

type Comparison = dyn Fn(&Value, &Value) -> Vec<String> + Send + Sync;

/// One thing that a configuration demands.
pub struct Guard {
    /// The name under which `state.json` keeps the demand.
    pub name: &'static str,
    pub read: Box<dyn Fn(&Config) -> Value + Send + Sync>,
    /// Each way in which the second demand lets through what the first would not, in words.
    pub weakenings: Box<Comparison>,
}

/// No value of the key lets a worse change through.
pub fn free() -> Vec<Guard> {
    Vec::new()
}

pub fn guard<T: Serialize + DeserializeOwned + 'static>(
    name: &'static str,
    read: fn(&Config) -> T,
    weakenings: impl Fn(&T, &T) -> Vec<String> + Send + Sync + 'static,
) -> Vec<Guard> {
    let compare = move |old: &Value, new: &Value| match (T::deserialize(old), T::deserialize(new)) {
        (Ok(old), Ok(new)) => weakenings(&old, &new),
        _ => vec![format!("`{name}` cannot be compared with what it was")],
    };
    vec![Guard {
        name,
        read: Box::new(move |config| json!(read(config))),
        weakenings: Box::new(compare),
    }]
}

/// A lower value is the weaker one, and `words` says so.
pub fn falls<T: PartialOrd>(words: &str) -> impl Fn(&T, &T) -> Vec<String> {
    move |old, new| Vec::from_iter((new < old).then(|| words.to_owned()))
}

/// A higher value is the weaker one, and `words` says so.
pub fn rises<T: PartialOrd>(words: &str) -> impl Fn(&T, &T) -> Vec<String> {
    move |old, new| falls(words)(new, old)
}

type Names = BTreeSet<String>;

/// Each item that goes is a weakening. It takes the place of the `{}` in `words`.
pub fn loses(words: &str) -> impl Fn(&Names, &Names) -> Vec<String> {
    move |old, new| Vec::from_iter(old.difference(new).map(|item| words.replace("{}", item)))
}

/// Each item that comes is a weakening. It takes the place of the `{}` in `words`.
pub fn gains(words: &str) -> impl Fn(&Names, &Names) -> Vec<String> {
    move |old, new| loses(words)(new, old)
}

#[derive(Serialize, Deserialize)]
pub struct GateDemand {
    /// For a person to read, with secrets taken out.
    run: String,
    definition: String,
    retries: u32,
    cache: bool,
    parallel: bool,
}

type GateDemands = BTreeMap<String, GateDemand>;

pub fn gate_demands(config: &Config) -> GateDemands {
    let demands = config.gates.iter().map(|gate| {
        let demand = GateDemand {
            run: text::one_line(&redact(&gate.run), 300),
            definition: gate.definition(),
            retries: gate.retries,
            cache: gate.cache,
            parallel: gate.parallel,
        };
        (redact(&gate.name), demand)
    });
    demands.collect()
}

pub fn weaker_gates(before: &GateDemands, later: &GateDemands) -> Vec<String> {
    // A gate that was only renamed still holds.
    let holds = |old: &GateDemand| {
        later.values().any(|new| {
            new.definition == old.definition
                && new.retries <= old.retries
                && (old.cache || !new.cache)
                && (old.parallel || !new.parallel)
        })
    };
    let words = |(name, old): (&String, &GateDemand)| match later.get(name) {
        None => format!("gate `{name}` is removed; it ran `{}`", old.run),
        Some(new) if new.run == old.run => format!("gate `{name}` has other settings"),
        Some(new) => format!("gate `{name}` runs `{}` in place of `{}`", new.run, old.run),
    };
    let weakened = before.iter().filter(|(_, old)| !holds(old));
    weakened.map(words).collect()
}
