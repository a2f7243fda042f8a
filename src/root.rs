//! The file system as `--root` shows it, and reads with a size limit.

use crate::model::{Fact, Fault, FaultKind};
use std::{
    fs,
    fs::File,
    io,
    io::{ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

pub const MIB: u64 = 1 << 20;
/// The limit for any file that states no other.
pub const FILE_LIMIT: u64 = MIB;
const SYMLINK_LIMIT: u32 = 40;

#[derive(Clone, Debug)]
pub struct Root(Option<PathBuf>);

impl Root {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self(folder.filter(|folder| folder != Path::new("/")))
    }

    /// Whether this is the running system.
    pub fn is_live(&self) -> bool {
        self.0.is_none()
    }

    pub fn folder(&self) -> Option<&Path> {
        self.0.as_deref()
    }

    /// Where `path` really is. Symbolic links, absolute ones too, never lead out of the root.
    pub fn locate(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let Some(root) = &self.0 else { return Ok(Path::new("/").join(path)) };
        let mut real = root.clone();
        follow(root, &mut real, path.as_ref(), &mut 0)?;
        Ok(real)
    }

    /// Like `locate`, for the link itself if `path` is one.
    pub fn locate_entry(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = path.as_ref();
        Ok(self.locate(path.parent().unwrap_or(path))?.join(path.file_name().unwrap_or_default()))
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> Result<bool, Fault> {
        let path = path.as_ref();
        Ok(found(path, self.locate(path).and_then(fs::metadata))?.is_some())
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.exists(path) == Ok(true)
    }

    /// Like `has`, for the link itself if `path` is one.
    pub fn has_entry(&self, path: impl AsRef<Path>) -> bool {
        self.locate_entry(path).and_then(fs::symlink_metadata).is_ok()
    }

    /// Whether the file system that has this path, or would have it, is mounted read-only.
    pub fn is_read_only(&self, path: &str) -> bool {
        let real = self.locate(path).unwrap_or_default();
        let file_system = real.ancestors().find_map(|place| rustix::fs::statvfs(place).ok());
        file_system.is_some_and(|it| it.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY))
    }

    pub fn bytes(&self, path: impl AsRef<Path>, limit: u64) -> Fact<Vec<u8>> {
        let path = path.as_ref();
        let result = found(path, self.locate(path).and_then(|real| read_file(&real, limit)));
        match &result {
            Ok(Some(bytes)) => log::debug!("read {}: {} bytes", path.display(), bytes.len()),
            Ok(None) => log::debug!("read {}: there is none", path.display()),
            Err(fault) => log::debug!("read {fault}"),
        }
        Fact::new(path.display(), result)
    }

    pub fn text(&self, path: impl AsRef<Path>) -> Fact<String> {
        self.bytes(path, FILE_LIMIT).parse(|bytes| Ok(Some(decode(&bytes))))
    }

    /// For the files of systemd, which gives a byte-order mark no meaning.
    pub fn plain_text(&self, path: impl AsRef<Path>) -> Fact<String> {
        self.bytes(path, FILE_LIMIT)
            .parse(|bytes| Ok(Some(String::from_utf8_lossy(&bytes).into_owned())))
    }

    /// A one-line file such as those of `/sys`, trimmed. An empty one is absent.
    pub fn line(&self, path: &str) -> Fact<String> {
        self.text(path)
            .parse(|text| Ok(Some(text.trim().to_owned()).filter(|line| !line.is_empty())))
    }

    /// The names in a folder, sorted. A missing folder is empty.
    pub fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        let entries = found(Path::new(folder), self.locate(folder).and_then(fs::read_dir))?;
        let mut names: Vec<_> = entries
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .collect();
        names.sort();
        Ok(names)
    }
}

fn follow(root: &Path, real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::RootDir => root.clone_into(real),
            Component::ParentDir if real != root => drop(real.pop()),
            Component::Normal(name) => {
                real.push(name);
                if let Ok(target) = fs::read_link(&*real) {
                    *links += 1;
                    if *links > SYMLINK_LIMIT {
                        return Err(io::Error::other("too many levels of symbolic links"));
                    }
                    real.pop();
                    follow(root, real, &target, links)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Tells a missing file from one that cannot be read.
pub fn found<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, Fault> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
            ErrorKind::PermissionDenied => {
                Err(FaultKind::Unreadable.at(path.display(), "permission denied"))
            }
            _ => Err(FaultKind::Damaged.at(path.display(), error)),
        },
    }
}

pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_limited(File::open(path)?, limit)
}

pub fn read_limited(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(2048);
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} KiB",
            limit / 1024
        )));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 after a byte-order mark. A byte that fits neither becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
