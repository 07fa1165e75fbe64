//! What the sandbox adds to the start of a command.

use crate::measure::*;
use crate::support::*;

const RUNS: u32 = 40;

pub fn sandbox() {
    let gates: Vec<String> = (0..RUNS)
        .map(|number| format!("'exit 0 #{number}'"))
        .collect();
    let [off, on] = ["off", "required"].map(|mode| {
        let repo = Repo::new(&format!("sandbox: {mode}\nverify: [{}]", gates.join(", ")), "");
        // As in a home that has been used for a while.
        repo.sh("cd; mkdir -p .ssh .aws .config/gh .npm .cache/pip .cache/uv .cargo/registry; touch .netrc");
        repo
    });
    let bare = "bwrap --ro-bind / / --dev /dev --tmpfs /tmp --unshare-user --unshare-pid --proc /proc --die-with-parent --chdir / true";
    let bare: Vec<&str> = bare.split(' ').collect();
    let [without, with, bubblewrap] = side_by_side(
        21,
        [
            &|| milliseconds(off.trellis("verify --no-cache")),
            &|| milliseconds(on.trellis("verify --no-cache")),
            &|| milliseconds(program(&off, &bare)),
        ],
    );
    let added = (with - without) / f64::from(RUNS);
    ratio(
        "what the sandbox adds to a gate",
        added,
        bubblewrap,
        2.0,
        "a bare bubblewrap",
    );
}
