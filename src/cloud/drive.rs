//! The drives on which platforms hand a machine its metadata, read without mounting them.

use crate::{
    host::contain::contain,
    model::{Fact, FaultKind},
    root,
    root::Root,
    yaml,
};
use hadris_iso::read::IsoImage;
use serde_json::Value;
use std::{
    fs,
    fs::File,
    io,
    io::{Read, Seek, SeekFrom, Write},
    os::unix::fs::FileTypeExt,
    path::Path,
};

/// A kind of drive: its labels, and its file with the metadata.
pub struct Drive {
    labels: [&'static str; 2],
    pub file: &'static str,
}

/// OpenStack's, which many platforms have taken over.
pub const CONFIG_DRIVE: Drive = Drive {
    labels: ["/dev/disk/by-label/config-2", "/dev/disk/by-label/CONFIG-2"],
    file: "openstack/latest/meta_data.json",
};
const NOCLOUD: Drive =
    Drive { labels: ["/dev/disk/by-label/cidata", "/dev/disk/by-label/CIDATA"], file: "meta-data" };

pub const FILE_LIMIT: usize = 1024 * 1024;
/// Far more than a real drive takes. It ends the walk through a looping FAT chain.
const READ_LIMIT: u32 = 100_000;

/// The parser's own message could quote a password, so an error gives only the place.
pub fn parse_json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map(Value::Object).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        format!("meta_data.json is not JSON of the expected shape, at line {line}, column {column}")
    })
}

/// These two are for hints, so a document that cannot be parsed counts as absent.
pub fn config_drive_document(root: &Root, given: Option<&Path>) -> Fact<Value> {
    CONFIG_DRIVE.read(root, given).parse(|text| Ok(parse_json(&text).ok()))
}

pub fn nocloud_document(root: &Root) -> Fact<Value> {
    NOCLOUD.read(root, None).parse(|text| Ok(yaml::parse(&text).ok()))
}

impl Drive {
    /// Reads the drive that was given, or else the labelled one. Only the one that was given must
    /// have the file.
    pub fn read(&self, root: &Root, given: Option<&Path>) -> Fact<String> {
        let labelled =
            || self.labels.iter().map(Path::new).find(|path| root.exists(path) == Ok(true));
        let Some(path) = given.or_else(labelled) else { return Fact::absent(self.labels[0]) };
        // An image named on the command line need not lie under --root.
        let real =
            root.locate(path).ok().filter(|real| real.exists()).unwrap_or_else(|| path.to_owned());
        log::debug!("read {} on {}", self.file, path.display());
        match root::found(path, from_drive(&real, self.file)).map(Option::flatten) {
            Ok(None) if given.is_some() => Fact::Failed(
                FaultKind::Damaged.at(path.display(), format!("found no {} there", self.file)),
            ),
            bytes => Fact::new(path.display(), bytes).parse(|bytes| Ok(Some(root::decode(&bytes)))),
        }
    }
}

fn from_drive(drive: &Path, file: &str) -> io::Result<Option<Vec<u8>>> {
    let kind = fs::metadata(drive)?.file_type();
    if kind.is_dir() {
        root::read_file(&drive.join(file), FILE_LIMIT as u64).map(Some)
    } else if kind.is_file() || kind.is_block_device() {
        from_image(File::open(drive)?, file).map_err(io::Error::other)
    } else {
        Err(io::Error::other("it is not a disk, an image or a folder"))
    }
}

/// `None` if the image has no such file.
pub fn from_image(image: impl Read + Seek, file: &str) -> Result<Option<Vec<u8>>, String> {
    let mut image = Image { inner: image, reads: 0 };
    let mut signature = [0; 5];
    let is_iso =
        image.seek(SeekFrom::Start(0x8001)).and_then(|_| image.read_exact(&mut signature)).is_ok()
            && signature == *b"CD001";
    image.rewind().map_err(|error| error.to_string())?;
    let (read, as_what) = if is_iso {
        (contain(|| from_iso(image, file).map_err(|error| error.to_string())), "as ISO 9660")
    } else {
        (
            contain(|| from_fat(image, file).map_err(|error| error.to_string())),
            "not ISO 9660, and as FAT",
        )
    };
    read.map_err(|cause| format!("{as_what}: {cause}"))
}

fn from_iso(image: impl Read + Seek, file: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let iso = IsoImage::open(image)?;
    let Some(entry) = iso.find_path(file)? else { return Ok(None) };
    anyhow::ensure!(
        entry.total_size() <= FILE_LIMIT as u64,
        "{file} is larger than the limit of 1024 KiB"
    );
    Ok(Some(iso.read_file(&entry)?))
}

fn from_fat(image: impl Read + Write + Seek, file: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let fat = fatfs::FileSystem::new(image, fatfs::FsOptions::new())?;
    match fat.root_dir().open_file(file) {
        Ok(opened) => Ok(Some(root::read_limited(opened, FILE_LIMIT as u64)?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => anyhow::bail!("{file}: {error}"),
    }
}

/// An image that cannot be written, or read for ever.
struct Image<R> {
    inner: R,
    reads: u32,
}

impl<R: Read> Read for Image<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reads += 1;
        if self.reads > READ_LIMIT {
            Err(io::Error::other("its structure loops"))
        } else {
            self.inner.read(buffer)
        }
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
