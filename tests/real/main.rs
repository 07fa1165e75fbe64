//! Suites that need real programs. `.ci/run` installs those with `install.sh` and runs these with `--ignored`.

#[path = "../support/mod.rs"]
mod support;

mod backends;
#[cfg(feature = "kubernetes")]
mod cluster;
mod crashes;
mod environments;
mod everyday;
mod fleet;
mod gitea;
mod hosts;
mod model;
mod runners;
mod runners_node;
mod team;
mod upgrade;
