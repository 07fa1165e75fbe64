//! Rust keeps tests inside its source files, so those are protected by their parts.

mod attributes;
mod changed;
mod modules;
mod outline;
mod parse;
mod read;
mod splice;

pub use changed::{Crates, Sides};
pub use modules::{files_of, folder_of};
pub use outline::{Item, Outline};
pub use parse::outline;
pub use splice::{splice, without};
