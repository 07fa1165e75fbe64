//! Suites that need real programs. `.ci/run` installs those with `install.sh` and runs these with `--ignored`.

#[path = "../support/mod.rs"]
mod support;

/// Makes a module for each CLI, with a test for each of the functions.
macro_rules! for_each_cli {
    ($($cli:ident),+: $tests:tt) => { $(for_each_cli!(@one $cli $tests);)+ };
    (@one $cli:ident [$($test:ident),+]) => {
        mod $cli {
            $(#[test]
            #[ignore = "needs the real CLI; see tests/real/install.sh"]
            fn $test() {
                super::$test(stringify!($cli));
            })+
        }
    };
}

mod acp;
mod backends;
mod browser;
mod challenge;
#[cfg(feature = "kubernetes")]
mod cluster;
mod crashes;
mod descriptions;
mod ecosystems;
mod environments;
mod everyday;
mod fleet;
mod gitea;
mod hosts;
mod installing;
mod model;
mod page;
mod playwright;
mod proof;
mod reach;
mod review;
mod rounds;
mod runners;
mod runners_node;
mod sandbox;
mod sandbox_like_a_mac;
mod sandbox_setups;
mod sealed;
mod services;
mod team;
mod tutorial;
mod upgrade;
