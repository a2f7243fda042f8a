//! The config drive, read without mounting it.

use super::{METADATA, METADATA_LIMIT};
use crate::{
    host::contain::contain,
    model::fact::{Fact, FaultKind},
    root::{self, Root},
};
use hadris_iso::read::IsoImage;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

const LABELS: [&str; 2] = ["/dev/disk/by-label/config-2", "/dev/disk/by-label/CONFIG-2"];
/// Far more than a real drive takes. It ends the walk through a looping FAT chain.
const READ_LIMIT: u32 = 100_000;

/// What we read of `meta_data.json`, which many platforms write.
#[derive(Deserialize)]
pub struct DriveDocument {
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub hostname: Option<String>,
    pub meta: Option<Map<String, Value>>,
    #[serde(rename = "metal3-name")]
    pub metal3_name: Option<String>,
}

impl DriveDocument {
    /// The parser's own message could quote a password, so an error gives only the place.
    pub fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str(text).map_err(|error| {
            format!(
                "meta_data.json is not JSON of the expected shape, at line {}, column {}",
                error.line(),
                error.column()
            )
        })
    }
}

/// The drive that was given, or else the labelled one if there is one.
pub fn find(root: &Root, given: Option<&Path>) -> Option<PathBuf> {
    given.map(Path::to_owned).or_else(|| LABELS.iter().map(PathBuf::from).find(|path| root.exists(path) == Ok(true)))
}

pub fn read(root: &Root, given: Option<&Path>) -> Fact<String> {
    let Some(path) = find(root, given) else { return Fact::absent(LABELS[0]) };
    // An image named on the command line need not lie under --root.
    let real = root.locate(&path).ok().filter(|real| real.exists()).unwrap_or_else(|| path.clone());
    log::debug!("read {METADATA} on {}", path.display());
    let bytes = root::found(&path, metadata(&real)).and_then(|bytes| {
        bytes.ok_or_else(|| FaultKind::Damaged.at(path.display(), format!("found no {METADATA} there")))
    });
    Fact::new(path.display(), bytes.map(Some)).parse(|bytes| Ok(Some(root::decode(&bytes))))
}

fn metadata(drive: &Path) -> io::Result<Vec<u8>> {
    let kind = fs::metadata(drive)?.file_type();
    if kind.is_dir() {
        root::read_file(&drive.join(METADATA), METADATA_LIMIT as u64)
    } else if kind.is_file() || kind.is_block_device() {
        from_image(File::open(drive)?).map_err(io::Error::other)
    } else {
        Err(io::Error::other("it is not a disk, an image or a folder"))
    }
}

pub fn from_image(image: impl Read + Seek) -> Result<Vec<u8>, String> {
    let mut image = Image { inner: image, reads: 0 };
    let mut signature = [0; 5];
    let is_iso = image.seek(SeekFrom::Start(0x8001)).and_then(|_| image.read_exact(&mut signature)).is_ok()
        && signature == *b"CD001";
    image.rewind().map_err(|error| error.to_string())?;
    match is_iso {
        true => {
            contain(|| from_iso(image).map_err(|error| error.to_string())).map_err(|it| format!("as ISO 9660: {it}"))
        }
        false => contain(|| from_fat(image).map_err(|error| error.to_string()))
            .map_err(|it| format!("not ISO 9660, and as FAT: {it}")),
    }
}

fn from_iso(image: impl Read + Seek) -> anyhow::Result<Vec<u8>> {
    let iso = IsoImage::open(image)?;
    let entry = iso.find_path(METADATA)?.ok_or_else(|| anyhow::anyhow!("it has no {METADATA}"))?;
    anyhow::ensure!(entry.total_size() <= METADATA_LIMIT as u64, "{METADATA} is larger than the limit of 1024 KiB");
    Ok(iso.read_file(&entry)?)
}

fn from_fat(image: impl Read + Write + Seek) -> anyhow::Result<Vec<u8>> {
    let fat = fatfs::FileSystem::new(image, fatfs::FsOptions::new())?;
    let file = fat.root_dir().open_file(METADATA).map_err(|error| anyhow::anyhow!("{METADATA}: {error}"))?;
    Ok(root::read_limited(file, METADATA_LIMIT as u64)?)
}

/// An image that cannot be written, or read for ever.
struct Image<R> {
    inner: R,
    reads: u32,
}

impl<R: Read> Read for Image<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reads += 1;
        if self.reads > READ_LIMIT { Err(io::Error::other("its structure loops")) } else { self.inner.read(buffer) }
    }
}

impl<R: Seek> Seek for Image<R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}

impl<R> Write for Image<R> {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
