//! The system's files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::world::files::{Calls, Disk, Handle, Mode, Stat};

pub struct Files;

/// Whether a call that would be made inline is on a pipe or a device, and so could hold up every thread.
pub fn is_special(path: &str, calls: Calls) -> bool {
    calls == Calls::Inline && fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn folder_of(path: &str) -> &Path {
    Path::new(path).parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A folder whose names can be made durable, where it may be read and its file system can.
struct Folder(Option<File>);

impl Folder {
    fn open(path: &Path) -> io::Result<Folder> {
        let folder = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path);
        excusing(folder.map(Some)).map(Folder)
    }

    fn sync(&self) -> io::Result<()> {
        excusing(self.0.iter().try_for_each(File::sync_all))
    }
}

fn excusing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    use ErrorKind::{InvalidInput, NotFound, PermissionDenied};
    match outcome {
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | NotFound) => Ok(T::default()),
        outcome => outcome,
    }
}

impl Disk for Files {
    fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn Handle>> {
        let mut options = File::options();
        options
            .write(mode == Mode::Create)
            .truncate(mode == Mode::Create)
            .append(mode == Mode::Append)
            .create(mode != Mode::Read);
        // Opening a pipe for both would make this process its own reader.
        let both = mode == Mode::Read || fs::metadata(path).ok().is_none_or(|found| found.is_file());
        let file = match options.read(both).open(path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied && mode != Mode::Read => {
                options.read(false).open(path)
            }
            opened => opened,
        }?;
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Err(rustix::io::Errno::ISDIR.into());
        }
        let unsynced_folder = (mode != Mode::Read).then(|| folder_of(path).to_owned());
        Ok(Box::new(Open { file, regular: kind.is_file(), unsynced_folder }))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort_unstable();
        Ok(names)
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        fs::metadata(path)
            .map(|found| Stat { len: if found.is_dir() { 0 } else { found.len() }, is_dir: found.is_dir() })
    }

    fn exists(&self, path: &str) -> bool {
        Path::new(path).exists()
    }

    fn is_symlink(&self, path: &str) -> bool {
        Path::new(path).is_symlink()
    }

    fn create_dir(&self, path: &str) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        // They are opened first, so that nothing has changed if descriptors are short.
        let (source, target) = (folder_of(from), folder_of(to));
        let folders =
            [if source == target { Folder(None) } else { Folder::open(source)? }, Folder::open(target)?];
        fs::rename(from, to)?;
        folders.iter().rev().try_for_each(Folder::sync)
    }
}

struct Open {
    file: File,
    regular: bool,
    /// A new file is lost in a crash, synced or not, until its folder is synced too.
    unsynced_folder: Option<PathBuf>,
}

impl Handle for Open {
    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()?;
        self.unsynced_folder.as_deref().map_or(Ok(()), |path| Folder::open(path)?.sync())?;
        self.unsynced_folder = None;
        Ok(())
    }

    fn is_regular(&self) -> bool {
        self.regular
    }
}

impl Read for Open {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }

    fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        self.file.read_to_end(bytes)
    }
}

impl Write for Open {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Open {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
