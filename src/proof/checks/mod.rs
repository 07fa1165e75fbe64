//! The kinds of evidence, a file for each. A check reads the `Facts`, and returns its own `Section` of the verdict.
//!
//! `old_code`, `faults`, `trial` and `warm` are no checks. They make the runs on old and on broken code that several checks share.

pub mod challenge;
pub mod criteria;
pub mod earning;
mod faults;
pub mod first_look;
pub mod first_tests;
pub mod gates;
pub mod hunks;
pub mod level;
mod old_code;
pub mod old_tests;
pub mod pictures;
pub mod reach;
pub mod remarks;
pub mod strength;
mod trial;
mod warm;
