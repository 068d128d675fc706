//! What a file's path says of how it is judged.

/// Machine-written lists of names and hashes: large, often changed, and of no interest to a classifier.
const LOCKFILES: [&str; 8] = [
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "packages.lock.json",
    "go.sum",
    "gradle.lockfile",
    ".terraform.lock.hcl",
    "Package.resolved",
];

pub fn is_lockfile(path: &str) -> bool {
    path.ends_with(".lock") || path.rsplit(['/', '\\']).next().is_some_and(|name| LOCKFILES.contains(&name))
}

/// Whether a path follows one of the customs for tests and their fixtures.
pub fn is_test_path(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_test_folder = |folder| matches!(folder, "test" | "tests" | "__tests__" | "spec" | "testdata" | "fixtures");
    let is_marked = ["_test.", ".test.", ".spec.", "_spec.", "Test.", "Tests."].iter().any(|mark| name.contains(mark));
    !name.starts_with(".env") && (is_marked || name.starts_with("test_") || folders.split('/').any(is_test_folder))
}

/// Whether a path follows one of the customs for what only a project's own people run.
pub fn is_build_script(path: &str) -> bool {
    const FOLDERS: [&str; 9] =
        ["scripts", "script", "tools", "build", "ci", ".github", "hack", "migrate", "migrations"];
    const FILES: [&str; 6] = ["setup.py", "noxfile.py", "build.rs", "gulpfile.js", "Gruntfile.js", "Rakefile"];
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    FILES.contains(&name) || folders.split('/').any(|folder| FOLDERS.contains(&folder))
}

pub fn is_diff(path: &str) -> bool {
    path.ends_with(".diff") || path.ends_with(".patch")
}
