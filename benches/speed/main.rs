//! `cargo bench [-- NAME...]` prints each figure of `docs/speed.md` and `benches/README.md` beside its target. Linux only.

#[path = "../../tests/support/mod.rs"]
mod support;

mod fleet;
mod hooks;
mod measure;
mod proof;
mod rounds;
mod sandbox;
mod tasks;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let all: [(&str, fn()); _] = [
        ("sandbox", sandbox::sandbox),
        ("hooks", hooks::hooks),
        ("small", || rounds::repository(100)),
        ("large", || rounds::repository(50_000)),
        ("rules", rounds::rules),
        ("flood", rounds::flood),
        ("status", tasks::status),
        ("watch", tasks::watch),
        ("fleet", fleet::fleet),
        ("disk", fleet::disk),
        ("run", fleet::whole_run),
        ("proof", proof::cost),
        ("rounds", proof::rounds),
        ("map", proof::map),
    ];
    for (name, run) in all {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}
