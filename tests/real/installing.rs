//! The install script and the GitHub Action, against a page of releases on loopback.

use serde_json::Value;
use tiny_http::{Response, Server};

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Packs today's binary as the release workflow does, and serves it as GitHub does. Returns the site's address.
fn release(repo: &Repo) -> String {
    repo.sh(&format!(
        "mkdir ../release && cd ../release && {ROOT}/.ci/pack \"$(command -v trellis)\" $(uname -m)-unknown-linux-gnu \
         && sha256sum -- *.tar.gz >SHA256SUMS"
    ));
    let server = Server::http("127.0.0.1:0").unwrap();
    let address = format!("http://{}", server.server_addr());
    let folder = repo.out.join("release");
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let path = request
                .url()
                .replace("latest/download", &format!("download/v{VERSION}"));
            let name = path.strip_prefix(&format!("/team/trellis/releases/download/v{VERSION}/"));
            let _ = match name.and_then(|name| std::fs::File::open(folder.join(name)).ok()) {
                Some(file) => request.respond(Response::from_file(file)),
                None => request.respond(Response::empty(404)),
            };
        }
    });
    address
}

#[test]
#[ignore = "needs curl, tar and readelf"]
fn the_script_installs_only_what_has_the_right_digest() {
    let repo = Repo::bare();
    let site = release(&repo);
    let install = |more: &str| {
        repo.try_sh(&format!(
            "sh {ROOT}/install.sh --from {site}/team/trellis/releases {more}"
        ))
    };
    install("")
        .exits(0)
        .says(&format!("Installed trellis {VERSION}"));
    repo.sh("~/.local/bin/trellis --help");
    install(&format!("--version v{VERSION} --to '../a folder'")).exits(0);
    assert!(repo.exists("../a folder/trellis"));

    repo.write("../kept/trellis", "old");
    install("--to ../kept --version 9.9.9")
        .exits(1)
        .says("cannot fetch");
    install("--to ../kept --version '../x'")
        .exits(1)
        .says("not a version");
    install(&format!("--to ../kept --sha256 {}", "0".repeat(64)))
        .exits(1)
        .says("has the digest");
    install("--to ../kept --from http://example.invalid")
        .exits(1)
        .says("not an https address");
    repo.sh("echo tampered >>$(echo ../release/*.tar.gz)");
    install("--to ../kept")
        .exits(1)
        .says("nothing was installed");
    repo.write("../release/SHA256SUMS", "");
    install("--to ../kept").exits(1).says("no archive for");
    assert_eq!(
        repo.sh("ls -A ../kept; cat ../kept/trellis"),
        "trellis\nold"
    );
}

#[test]
#[ignore = "needs curl, tar and readelf"]
fn the_action_puts_its_own_version_on_the_path() {
    let mut repo = Repo::bare();
    let site = release(&repo);
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let step = &action["runs"]["steps"][0];
    for (name, expression) in step["env"].as_object().unwrap() {
        let is_repository = expression == "${{ github.action_repository }}";
        repo.set_env(name, if is_repository { "team/trellis" } else { "" });
    }
    repo.write("../step.sh", step["run"].as_str().unwrap());
    let runner = format!(
        "GITHUB_ACTION_PATH={ROOT} GITHUB_SERVER_URL={site} GITHUB_PATH=$OUT/path RUNNER_TEMP=$OUT/temp"
    );
    let run = |more: &str| repo.try_sh(&format!("{runner} {more} bash -eo pipefail ../step.sh"));
    run("SHA256=abc").exits(1);
    assert_eq!(repo.noted("path"), "");
    run("").exits(0);
    assert_eq!(
        repo.sh("$(cat ../path)/trellis --version"),
        format!("trellis {VERSION}")
    );
}

#[test]
#[ignore = "needs tar and readelf"]
fn cargo_binstall_is_told_the_names_that_a_release_has() {
    let repo = Repo::bare();
    release(&repo);
    let manifest: toml::Table = include_str!("../../Cargo.toml").parse().unwrap();
    let target = repo.sh("echo $(uname -m)-unknown-linux-gnu");
    let filled = |key: &str| {
        let template = manifest["package"]["metadata"]["binstall"][key]
            .as_str()
            .unwrap();
        template
            .replace("{ version }", VERSION)
            .replace("{ target }", &target)
            .replace("{ bin }", "trellis")
    };
    let address = filled("pkg-url");
    let archive = address
        .strip_prefix(&format!("{{ repo }}/releases/download/v{VERSION}/"))
        .unwrap();
    repo.sh(&format!(
        "tar -tzf ../release/{archive} {}",
        filled("bin-dir")
    ));
}
