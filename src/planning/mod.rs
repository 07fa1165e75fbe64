//! The roles that are asked something rather than sent to a phase: research and plan.
//!
//! They work in a throw-away copy of the checkout, so a CLI whose read-only mode is not can harm nothing.
//!
//! It relies on `agent`, and on the loop's rules through `reconcile::standalone`.

mod plan;
mod reader;

pub use plan::{Planned, plan};
pub use reader::research;
