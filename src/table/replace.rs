//! Replaces files atomically.

use crate::error::{Error, Result, bail};
use atomic_write_file::AtomicWriteFile;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Linux follows no more.
const MOST_LINKS: usize = 40;

/// Where symbolic links lead, even if nothing is there yet.
fn behind_links(path: &Path) -> Result<PathBuf> {
    let mut target = path.to_path_buf();
    for _ in 0..=MOST_LINKS {
        let Ok(next) = target.read_link() else { return Ok(target) };
        target.pop();
        target.push(next);
    }
    bail!("cannot write {}: its symbolic links form a loop", path.display())
}

/// Writes to a file with no name and then puts it in place, so a failure or a kill leaves only the old file, whole.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let target = behind_links(path)?;
    let folder = target.parent().filter(|folder| !folder.is_empty()).unwrap_or(Path::new("."));
    if !folder.is_dir() {
        bail!("cannot write {}: there is no folder {}", path.display(), folder.display(); "create the folder first");
    }
    let attempt = || {
        if target.metadata().is_ok_and(|old| old.permissions().readonly() || !old.is_file()) {
            return Err(io::Error::other("it is read-only, or not an ordinary file"));
        }
        let mut file = io::BufWriter::new(AtomicWriteFile::open(&target)?);
        write(&mut file)?;
        file.into_inner()?.commit()
    };
    attempt().map_err(|cause| match cause.downcast::<crate::runtime::Error>() {
        Ok(cancelled) => cancelled.into(),
        Err(cause) => Error::new(format!("cannot write {}: {cause}", path.display())),
    })
}

pub fn replace_with_text(path: &Path, text: &str) -> Result<()> {
    replace_file(path, |file| file.write_all(text.as_bytes()))
}
