//! Runs the labelled cases of `tests/cases/`.

use serde::Deserialize;
use turnstop::checkpoint::{Action, Checks, Role};
use turnstop::scan::{Language, Scanner, Subject};

use crate::support::sample::expand;

#[derive(Deserialize)]
struct File {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    path: Option<String>,
    #[serde(default)]
    role: Role,
    text: String,
    /// Without one, any rule counts.
    rule: Option<String>,
    expect: String,
}

#[test]
fn every_case_gets_its_label_with_either_line_end() {
    let (scanner, mut wrong, mut count) = (Scanner::default(), Vec::new(), 0);
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap() {
        let file: File = toml::from_str(&std::fs::read_to_string(entry.unwrap().path()).unwrap()).unwrap();
        for case in file.case {
            let (plain, path) = (expand(&case.text, 1), case.path.as_deref());
            // A shell takes a carriage return for part of a word.
            for text in [Some(plain.clone()), (case.role != Role::Command).then(|| plain.replace('\n', "\r\n"))]
                .into_iter()
                .flatten()
            {
                let scan = scanner.scan(Subject {
                    text: &text,
                    path,
                    language: Language::detect(None, path, &text),
                    role: case.role,
                    checks: Checks::ALL,
                });
                let found =
                    scan.detections.iter().filter(|found| case.rule.as_ref().is_none_or(|rule| rule == found.rule.id));
                let label = found
                    .map(|found| found.action)
                    .max()
                    .map_or("quiet", |action| if action == Action::Block { "block" } else { "warn" });
                if label != case.expect || !scan.unfinished.is_empty() {
                    wrong.push(format!("{}: {label}, not {}", case.name, case.expect));
                }
                count += 1;
            }
        }
    }
    assert!(wrong.is_empty() && count > 500, "{count} cases: {wrong:#?}");
}
