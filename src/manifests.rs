//! What is declared rather than coded: the files of `manifests/`, embedded at build time.
//!
//! Those are the ecosystems, the queries for each language, the prompts and the page. The templates among them are in
//! Jinja, and so are a project's own, which are rendered within the same limits.

use include_dir::{Dir, include_dir};
use minijinja::{
    AutoEscape, Environment, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig, value::Serde,
};
use serde::Serialize;

use crate::error::{Error, Place, Result};

static MANIFESTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/manifests");

/// Far more than any template of ours takes.
const MOST_STEPS: u64 = 200_000;
/// More than all the documents that a template can be given.
const MOST_BYTES: usize = 64 << 20;

/// Takes text up to `MOST_BYTES`.
struct Capped(Vec<u8>);

impl std::io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_BYTES {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn text(path: &str) -> Result<&'static str> {
    let text = MANIFESTS
        .get_file(path)
        .and_then(|file| file.contents_utf8());
    text.ok_or_else(|| Error::environment(format!("this build lacks manifests/{path}")))
}

/// Every file below a folder: its path from there, and its text.
pub fn folder(path: &str) -> Vec<(String, &'static str)> {
    let mut files = Vec::new();
    let mut folders = Vec::from_iter(MANIFESTS.get_dir(path));
    while let Some(folder) = folders.pop() {
        let entry = |file: &'static include_dir::File| {
            Some((
                file.path().strip_prefix(path).ok()?.to_str()?.to_owned(),
                file.contents_utf8()?,
            ))
        };
        files.extend(folder.files().filter_map(entry));
        folders.extend(folder.dirs());
    }
    files
}

pub fn render(path: &str, values: &impl Serialize) -> Result<String> {
    render_text(path, text(path)?, values)
}

/// Renders a template; `name` is the file that an error will point at.
pub fn render_text(name: &str, template: &str, values: &impl Serialize) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_loader(|part| Ok(text(&format!("prompts/{part}")).ok().map(str::to_owned)));
    environment.set_fuel(Some(MOST_STEPS));
    // A JSON string is also a string in YAML and in TOML.
    environment.add_filter("quote", |text: String| {
        serde_json::Value::from(text).to_string()
    });
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .keep_trailing_newline(true)
        .build();
    let rendered = syntax.and_then(|syntax| {
        environment.set_syntax(syntax);
        let template = environment.template_from_named_str(name, template)?;
        let mut text = Capped(Vec::new());
        template.render_captured_to(Serde(values), &mut text)?;
        Ok(String::from_utf8_lossy(&text.0).into_owned())
    });
    rendered.map_err(|error| {
        let place = Place::new(name, error.line().unwrap_or(0) as u64);
        if matches!(error.kind(), ErrorKind::OutOfFuel | ErrorKind::WriteFailure) {
            let limits = format!(
                "this template takes more than {MOST_STEPS} steps, or makes more than {} MiB",
                MOST_BYTES >> 20
            );
            return Error::at(&place, limits).remedy("see whether it loops for too long");
        }
        let problem = error
            .detail()
            .map_or(error.kind().to_string(), str::to_owned);
        Error::at(&place, problem).remedy(
            "this file is a Jinja template; put literal braces between {% raw %} and {% endraw %}",
        )
    })
}
