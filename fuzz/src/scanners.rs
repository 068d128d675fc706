//! The name-operator-value reader and the other scanners: every finding lies in the text, and masking keeps its lines.
#![no_main]

use std::sync::LazyLock;

use turnstop::checkpoint::{Checks, Role};
use turnstop::scan::{Language, Scanner, Subject, mask};

static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::default);
const LABELS: [&str; 14] = ["py", "js", "go", "java", "rb", "php", "cs", "c", "rs", "sh", "tf", "yml", "env", "txt"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&kind, bytes)) = bytes.split_first() else { return };
    let (text, kind) = (&*String::from_utf8_lossy(bytes), usize::from(kind));
    let role = [Role::Code, Role::Code, Role::Reply, Role::Command][kind / 64];
    let language = Language::detect(Some(LABELS[kind % LABELS.len()]), None, text);
    let scan = SCANNER.scan(Subject { text, path: None, language, role, checks: Checks::ALL });
    assert!(scan.detections.iter().all(|found| text.get(found.bytes.clone()).is_some()));
    assert_eq!(mask(text, &scan.secrets).matches('\n').count(), text.matches('\n').count());
});
