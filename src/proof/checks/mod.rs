//! The kinds of evidence. Each check reads the `Evidence`, and adds its findings and needs to the `Verdict`.

mod criteria;
mod faults;
pub mod first_tests;
pub mod fresh;
pub mod gates;
mod hazards;
mod level;
mod old_code;
mod old_scripts;
pub mod old_tests;
mod single_tests;
mod specs;
mod strength;
mod unrun;

use super::evidence::Evidence;
use super::verdict::{Depth, Verdict};

type Check = fn(&Evidence, &mut Verdict);

/// Each check with the depth from which it applies, in the order in which they speak.
pub const CHECKS: &[(Depth, Check)] = &[
    (Depth::Gates, gates::check),
    (Depth::Gates, specs::check),
    (Depth::Delivery, fresh::check),
    (Depth::Review, level::check),
    (Depth::Review, criteria::check),
    (Depth::Review, strength::check),
    (Depth::Acceptance, old_tests::check),
    (Depth::Acceptance, old_scripts::check),
    (Depth::Acceptance, first_tests::check_unaltered),
    (Depth::Acceptance, hazards::check),
    (Depth::Review, single_tests::check),
    (Depth::Review, unrun::check),
];
