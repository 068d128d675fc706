//! Writes files so that a crash or a second process never leaves half of one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Replaces a file in one step. It keeps its permissions, and a link to it stays a link.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    create_parent(&path)?;
    let draft = path.with_added_extension(format!("{:08x}.tmp", fastrand::u32(..)));
    let mut file = File::create_new(&draft)?;
    let permitted = fs::metadata(&path).map_or(Ok(()), |old| file.set_permissions(old.permissions()));
    let written = permitted
        .and_then(|()| file.write_all(contents))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, &path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Creates a file that only its owner can read.
pub fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// Keeps other turnstop processes from changing `path` until the returned file is dropped.
pub fn lock_beside(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.lock().map(|()| lock)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// On Windows every file counts as one.
pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return fs::metadata(path).is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0);
    #[cfg(not(unix))]
    return path.exists();
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755));
    #[cfg(not(unix))]
    return fs::metadata(path).map(drop);
}
