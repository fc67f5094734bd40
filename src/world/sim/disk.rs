//! Simulated files. Names are durable at once. Contents are durable once synced, and a crash keeps a prefix of each
//! file's later changes.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use super::{Sim, trace};
use crate::world::files::{Disk, Handle, Mode, Stat};
use crate::world::{Draw, Host, lock};

/// Where relative paths start.
const WORKING_FOLDER: &str = "home";

/// A file that would grow past this finds the disk full.
const LARGEST_FILE: u64 = 1 << 30;

type Folder = BTreeMap<String, Node>;

enum Node {
    Folder(Folder),
    File(Arc<Mutex<Contents>>),
    /// The file of a Unix listener, with the name under which the network knows that.
    Socket(String),
}

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    unsynced: Vec<Change>,
}

/// What it takes to undo a write or a truncation.
struct Change {
    offset: usize,
    /// The bytes written, or 1 for a truncation, which a crash cannot tear.
    steps: usize,
    replaced: Vec<u8>,
    old_len: usize,
}

/// One host's files.
pub struct Tree {
    root: Node,
    crashes: u64,
    sockets: u64,
}

impl Default for Tree {
    fn default() -> Tree {
        let folders = [WORKING_FOLDER, "tmp"].map(|name| (name.to_owned(), Node::Folder(Folder::new())));
        Tree { root: Node::Folder(folders.into()), crashes: 0, sockets: 0 }
    }
}

impl Tree {
    pub fn crash(&mut self, sim: &Sim) {
        self.crashes += 1;
        let mut unvisited = vec![&self.root];
        while let Some(node) = unvisited.pop() {
            match node {
                Node::Folder(folder) => unvisited.extend(folder.values()),
                Node::File(contents) => lock(contents).crash(sim),
                Node::Socket(_) => {}
            }
        }
    }

    /// The names from the root down to `path`.
    fn names<'a>(&mut self, path: &'a str) -> Result<Vec<&'a str>, Errno> {
        let mut names = match path {
            "" => return Err(Errno::NOENT),
            _ if path.contains('\0') => return Err(Errno::INVAL),
            _ if path.starts_with('/') => Vec::new(),
            _ => vec![WORKING_FOLDER],
        };
        for name in path.split('/') {
            match name {
                "." | ".." if !matches!(self.node(&names)?, Node::Folder(_)) => return Err(Errno::NOTDIR),
                "" | "." => {}
                ".." => _ = names.pop(),
                _ if name.len() > 255 => return Err(Errno::NAMETOOLONG),
                _ => names.push(name),
            }
        }
        Ok(names)
    }

    fn node(&mut self, names: &[&str]) -> Result<&mut Node, Errno> {
        names.iter().try_fold(&mut self.root, |node, name| match node {
            Node::Folder(folder) => folder.get_mut(*name).ok_or(Errno::NOENT),
            _ => Err(Errno::NOTDIR),
        })
    }

    /// The folder that holds a path, and the path's name in it.
    fn entry<'a>(&mut self, names: &[&'a str]) -> Result<(&mut Folder, &'a str), Errno> {
        let (name, parents) = names.split_last().ok_or(Errno::ISDIR)?;
        match self.node(parents)? {
            Node::Folder(folder) => Ok((folder, name)),
            _ => Err(Errno::NOTDIR),
        }
    }
}

impl Contents {
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        let (old_len, end) = (self.bytes.len(), offset + bytes.len());
        let replaced = self.bytes[offset.min(old_len)..end.min(old_len)].to_vec();
        self.unsynced.push(Change { offset, steps: bytes.len(), replaced, old_len });
        self.bytes.resize(old_len.max(end), 0);
        self.bytes[offset..end].copy_from_slice(bytes);
    }

    fn set_len(&mut self, len: usize) {
        let old_len = self.bytes.len();
        if len != old_len {
            self.unsynced.push(Change {
                offset: len,
                steps: 1,
                replaced: self.bytes[len.min(old_len)..].to_vec(),
                old_len,
            });
            self.bytes.resize(len, 0);
        }
    }

    fn crash(&mut self, sim: &Sim) {
        let steps: usize = self.unsynced.iter().map(|change| change.steps).sum();
        // Losing nothing and losing all are the commonest cases in life, however much was written.
        let mut lost = match sim.draw(Draw::Loss, if steps == 0 { 0 } else { 6 }) {
            0 => 0,
            1 => steps,
            _ => 1 + sim.draw(Draw::Loss, steps as u64) as usize,
        };
        for Change { offset, steps, replaced, old_len } in
            std::mem::take(&mut self.unsynced).into_iter().rev()
        {
            if lost == 0 {
                break;
            }
            let kept = steps.saturating_sub(lost);
            lost -= steps - kept;
            self.bytes.resize(if kept == 0 { old_len } else { old_len.max(offset + kept) }, 0);
            if kept < replaced.len() {
                self.bytes[offset + kept..offset + replaced.len()].copy_from_slice(&replaced[kept..]);
            }
        }
    }
}

/// One host's disk.
#[derive(Clone)]
pub struct Files {
    sim: Arc<Sim>,
    host: Host,
}

impl Sim {
    pub(in crate::world) fn disk(self: &Arc<Self>, host: Host) -> Files {
        Files { sim: self.clone(), host }
    }
}

fn names_a_folder(path: &str) -> bool {
    path.ends_with('/')
}

fn last_part(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

impl Files {
    fn tree<T>(&self, work: impl FnOnce(&mut Tree) -> T) -> T {
        let mut disks = lock(&self.sim.disks);
        if disks.len() <= self.host.0 {
            disks.resize_with(self.host.0 + 1, Tree::default);
        }
        work(&mut disks[self.host.0])
    }

    fn at<T>(&self, path: &str, work: impl FnOnce(&mut Tree, &[&str]) -> Result<T, Errno>) -> io::Result<T> {
        self.sim.fault()?;
        Ok(self.walk(path, work)?)
    }

    fn walk<T>(
        &self,
        path: &str,
        work: impl FnOnce(&mut Tree, &[&str]) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        self.tree(|tree| {
            let names = tree.names(path)?;
            match tree.node(&names) {
                Ok(Node::File(_) | Node::Socket(_)) if names_a_folder(path) => Err(Errno::NOTDIR),
                _ => work(tree, &names),
            }
        })
    }

    fn add(&self, path: &str, node: Node, if_taken: Errno) -> Result<(), Errno> {
        self.tree(|tree| {
            let names = tree.names(path)?;
            if tree.node(&names).is_ok() {
                return Err(if_taken);
            }
            let (folder, name) = tree.entry(&names)?;
            folder.insert(name.into(), node);
            Ok(())
        })
    }

    /// Makes the file of a Unix listener, and gives a name for that which no other has had.
    pub(super) fn bind(&self, path: &str) -> Result<String, Errno> {
        let name = self.tree(|tree| {
            tree.sockets += 1;
            tree.sockets.to_string()
        });
        self.add(path, Node::Socket(name.clone()), Errno::ADDRINUSE).map(|()| name)
    }

    pub(super) fn listener_at(&self, path: &str) -> Result<String, Errno> {
        self.walk(path, |tree, names| match tree.node(names)? {
            Node::Socket(name) => Ok(name.clone()),
            _ => Err(Errno::CONNREFUSED),
        })
    }

    /// Removes a listener's file, unless another has taken its place.
    pub(super) fn unbind(&self, path: &str, listener: &str) {
        if self.listener_at(path).is_ok_and(|found| found == listener) {
            _ = self.walk(path, |tree, names| tree.entry(names).map(|(folder, name)| folder.remove(name)));
        }
    }
}

impl Disk for Files {
    fn open(&self, path: &str, mode: Mode) -> io::Result<Box<dyn Handle>> {
        self.at(path, |tree, names| {
            let crashes = tree.crashes;
            let (folder, name) = tree.entry(names)?;
            if mode != Mode::Read && !folder.contains_key(name) {
                if names_a_folder(path) {
                    return Err(Errno::ISDIR);
                }
                folder.insert(name.into(), Node::File(Arc::default()));
            }
            let contents = match folder.get(name).ok_or(Errno::NOENT)? {
                Node::File(contents) => contents,
                Node::Folder(_) => return Err(Errno::ISDIR),
                Node::Socket(_) => return Err(Errno::NXIO),
            };
            if mode == Mode::Create {
                lock(contents).set_len(0);
            }
            let open = Open {
                files: self.clone(),
                crashes,
                contents: contents.clone(),
                path: path.into(),
                mode,
                position: 0,
            };
            Ok(Box::new(open) as Box<dyn Handle>)
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.at(path, |tree, names| match tree.node(names)? {
            Node::Folder(folder) => Ok(folder.keys().cloned().collect()),
            _ => Err(Errno::NOTDIR),
        })
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        self.at(path, |tree, names| match tree.node(names)? {
            Node::Folder(_) => Ok(Stat { len: 0, is_dir: true }),
            Node::File(contents) => Ok(Stat { len: lock(contents).bytes.len() as u64, is_dir: false }),
            Node::Socket(_) => Ok(Stat { len: 0, is_dir: false }),
        })
    }

    fn exists(&self, path: &str) -> bool {
        self.walk(path, |tree, names| tree.node(names).map(drop)).is_ok()
    }

    fn is_symlink(&self, _: &str) -> bool {
        false
    }

    fn create_dir(&self, path: &str) -> io::Result<()> {
        self.sim.fault()?;
        Ok(self.add(path, Node::Folder(Folder::new()), Errno::EXIST)?)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        trace(format_args!("remove {path}"));
        self.at(path, |tree, names| {
            if last_part(path) == "." {
                return Err(Errno::INVAL);
            }
            if matches!(tree.node(names)?, Node::Folder(folder) if !folder.is_empty()) {
                return Err(Errno::NOTEMPTY);
            }
            let (folder, name) = tree.entry(names)?;
            folder.remove(name);
            Ok(())
        })
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        trace(format_args!("rename {from} to {to}"));
        let has_dots = [from, to].iter().any(|path| matches!(last_part(path), "." | ".."));
        let wants_folder = names_a_folder(to);
        self.at(from, |tree, from| {
            let to = tree.names(to)?;
            // The system looks for both folders before it looks in either.
            tree.entry(from)?;
            tree.entry(&to)?;
            let moves_folder = matches!(tree.node(from)?, Node::Folder(_));
            let (folder, name) = tree.entry(&to)?;
            match (moves_folder, folder.get(name)) {
                _ if has_dots => return Err(Errno::BUSY),
                (false, _) if wants_folder => return Err(Errno::NOTDIR),
                _ if to == from => return Ok(()),
                _ if to.starts_with(from) => return Err(Errno::INVAL),
                (false, Some(Node::Folder(_))) => return Err(Errno::ISDIR),
                (true, Some(Node::File(_) | Node::Socket(_))) => return Err(Errno::NOTDIR),
                (true, Some(Node::Folder(folder))) if !folder.is_empty() => return Err(Errno::NOTEMPTY),
                _ => {}
            }
            let (folder, old_name) = tree.entry(from)?;
            let node = folder.remove(old_name).ok_or(Errno::NOENT)?;
            tree.entry(&to)?.0.insert(name.into(), node);
            Ok(())
        })
    }
}

struct Open {
    files: Files,
    /// How often the host had crashed when the file was opened.
    crashes: u64,
    contents: Arc<Mutex<Contents>>,
    path: String,
    mode: Mode,
    position: u64,
}

impl Open {
    fn check(&self) -> io::Result<()> {
        if self.files.tree(|tree| tree.crashes) != self.crashes {
            return Err(io::Error::new(
                io::ErrorKind::BrokenPipe,
                "its host has crashed since it was opened",
            ));
        }
        self.files.sim.fault()
    }
}

impl Handle for Open {
    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.check()?;
        if len > LARGEST_FILE {
            return Err(Errno::NOSPC.into());
        }
        lock(&self.contents).set_len(len as usize);
        trace(format_args!("truncate {} to {len} bytes", self.path));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.check()?;
        trace(format_args!("sync {}", self.path));
        lock(&self.contents).unsynced.clear();
        Ok(())
    }

    fn is_regular(&self) -> bool {
        true
    }
}

impl Read for Open {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.check()?;
        let count =
            lock(&self.contents).bytes.get(self.position as usize..).unwrap_or_default().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }

    /// One call, so that the odds of an injected fault do not grow with the file.
    fn read_to_end(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        self.check()?;
        let count = lock(&self.contents)
            .bytes
            .get(self.position as usize..)
            .unwrap_or_default()
            .read_to_end(bytes)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Write for Open {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check()?;
        let mut contents = lock(&self.contents);
        if self.mode == Mode::Append {
            self.position = contents.bytes.len() as u64;
        }
        if self.position.saturating_add(bytes.len() as u64) > LARGEST_FILE {
            return Err(Errno::NOSPC.into());
        }
        trace(format_args!("write {} bytes to {}", bytes.len(), self.path));
        contents.write(self.position as usize, bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Open {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
            SeekFrom::End(delta) => (lock(&self.contents).bytes.len() as u64).checked_add_signed(delta),
        };
        self.position = position.filter(|&position| i64::try_from(position).is_ok()).ok_or(Errno::INVAL)?;
        Ok(self.position)
    }
}
