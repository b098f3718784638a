//! `--junit`: a test case for each run.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal::inline;
use super::words;
use crate::base::words::plain;
use crate::judge::verdict::{RunResult, Violation};

/// An inconclusive run is skipped.
pub fn of_run(run: &RunResult) -> TestCase {
    let setting = &run.trace.setting;
    let mut case = case(&setting.scenario, &setting.host, &run.violations);
    note_warnings(&mut case, &run.warnings);
    case.add_properties(
        run.waivers().map(|(it, reason)| (format!("waived {}", it.id()), inline(reason))),
    );
    if let Some(cause) = &run.inconclusive {
        case.status = TestCaseStatus::skipped();
        case.status.set_message(inline(&format!("inconclusive: {cause}")));
    }
    case
}

/// Warnings fail no test case, and are its output.
pub fn note_warnings(case: &mut TestCase, warnings: &[Violation]) {
    if !warnings.is_empty() {
        let lines: Vec<String> = warnings.iter().map(words::breach).collect();
        case.set_system_out(plain(&lines.join("\n")).into_owned());
    }
}

/// It fails if there is a violation.
pub fn case(scenario: &str, host: &str, violations: &[Violation]) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some(first) = violations.first() {
        let told = |it: &Violation| {
            it.with_consequences().map(words::breach).collect::<Vec<_>>().join("\n")
        };
        let all: Vec<String> = violations
            .iter()
            .map(|v| format!("{}\nWhy it matters: {}\nWhat mends it: {}", told(v), v.why, v.remedy))
            .collect();
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_type(first.invariant).set_message(inline(&words::breach(first)));
        status.set_description(plain(&all.join("\n\n")).into_owned());
    }
    let mut case = TestCase::new(inline(&format!("{scenario} on {host}")), status);
    case.set_classname(inline(scenario));
    case
}

pub fn write(out: &mut dyn Write, cases: impl IntoIterator<Item = TestCase>) -> io::Result<()> {
    let (mut report, mut suite) = (Report::new("overbrim"), TestSuite::new("overbrim"));
    suite.add_test_cases(cases);
    report.add_test_suite(suite);
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}
