//! `trellis hook`: passes a chat host's event from standard input to `hook`, and prints the answer.

use std::io::Read;

use super::output;
use crate::hook::{Event, Host, LARGEST_INPUT, serve};

#[derive(clap::Parser)]
pub struct Args {
    event: Event,
    #[arg(long, value_enum, default_value = "claude", ignore_case = true)]
    host: Host,
}

/// Always 0: to most hosts, exit 2 means "drop the user's prompt".
pub fn run(args: Args) -> u8 {
    let mut payload = Vec::new();
    let _ = std::io::stdin()
        .take(LARGEST_INPUT as u64 + 1)
        .read_to_end(&mut payload);
    let answer =
        std::panic::catch_unwind(|| serve(args.event, args.host, &payload)).unwrap_or_default();
    if !answer.is_empty() {
        output::raw(answer + "\n");
    }
    0
}
