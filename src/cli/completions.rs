//! `trellis completions` and `man`

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, output};
use crate::error::{Doing, Error, Result};
use crate::files;

pub fn script(shell: clap_complete::Shell) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "trellis", &mut script);
    output::raw(script);
    0
}

pub fn manual(into: Option<PathBuf>) -> Result<u8> {
    if let Some(dir) = into {
        files::create_dir(&dir)?;
        clap_mangen::generate_to(Cli::command(), &dir).doing("write", &dir)?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command())
            .render(&mut page)
            .map_err(Error::environment)?;
        output::raw(page);
    }
    Ok(0)
}
