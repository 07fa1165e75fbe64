//! A verification as JUnit XML.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Level, Verification, result_text};
use crate::error::{Error, Result};
use crate::lab::GateStatus;

pub fn render(verification: &Verification) -> Result<String> {
    let mut suite = TestSuite::new("gates");
    for gate in &verification.evidence.gates.0 {
        let mut status = match gate.status {
            GateStatus::Passed => TestCaseStatus::success(),
            GateStatus::Skipped | GateStatus::Pending => TestCaseStatus::skipped(),
            GateStatus::Failed | GateStatus::Error => {
                TestCaseStatus::non_success(NonSuccessKind::Failure)
            }
        };
        status
            .set_message(result_text(gate))
            .set_description(gate.output.as_str());
        let mut case = TestCase::new(gate.name.as_str(), status);
        case.set_classname("trellis")
            .set_time(Duration::try_from_secs_f64(gate.seconds).unwrap_or_default());
        suite.add_test_case(case);
    }
    for finding in verification
        .findings
        .iter()
        .filter(|finding| finding.level == Level::Error)
    {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(finding.text());
        suite.add_test_case(TestCase::new(finding.message.as_str(), status));
    }
    Report::new("trellis verify")
        .add_test_suite(suite)
        .to_string()
        .map_err(Error::environment)
}
