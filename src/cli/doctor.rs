//! `trellis doctor`

use console::style;

use super::{Global, output};
use crate::doctor::{Health, examine};
use crate::error::Result;
use crate::process::Control;
use crate::text;

pub fn run(global: &Global) -> Result<u8> {
    let checks = examine(".".as_ref(), &Control::new(|_| {}));
    if global.json {
        output::json(&checks);
    } else {
        for check in &checks {
            let mark = match check.status {
                Health::Ok => style("ok  ").green(),
                Health::Warning => style("warn").yellow(),
                Health::Failed | Health::Invalid => style("FAIL").red(),
            };
            output::styled(format!(
                "{mark}  {}",
                text::printable(&format!(
                    "{}: {}",
                    check.subject,
                    check.message.replace('\n', "\n    ")
                ))
            ));
        }
    }
    Ok(match checks.iter().map(|check| check.status).max() {
        Some(Health::Invalid) => 2,
        Some(Health::Failed) => 4,
        _ => 0,
    })
}
