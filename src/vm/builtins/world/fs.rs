//! Files and folders.

use std::io::Read;

use super::wait::{Halt, Reply, Wait, append, overflowing, perform, want};
use crate::vm::Cx;
use crate::vm::builtins::{Builtin, Flow};
use crate::vm::heap::{Buffer, Heap};
use crate::world::{Disk, File, Host, Mode, Stat, World, quoted};

pub const TABLE: &[Builtin] = builtins![
    fs_read,
    fs_write,
    fs_open,
    fs_list,
    fs_stat,
    fs_exists,
    fs_is_symlink,
    fs_create_dir,
    fs_remove,
    fs_rename,
    file_read,
    file_write,
    file_seek,
    file_truncate,
    file_sync,
];

/// A file call, once begun, runs to its end.
macro_rules! file_call {
    ($builtin:path) => {
        call!("a file call", $builtin, cancellable: false)
    };
}

fn nothing((): (), _: &World, _: &mut Heap) -> Result<usize, Halt> {
    Ok(0)
}

fn answer(yes: bool, _: &World, _: &mut Heap) -> Result<usize, Halt> {
    Ok(yes.into())
}

fn fs_read(cx: &mut Cx, host: Host, path: &str, out: &mut Buffer, wait: &mut Wait) -> Flow<Reply> {
    let most = cx.heap.ceiling().map(overflowing);
    let read = move |disk: &dyn Disk, path: &str| {
        let mut bytes = Vec::new();
        let mut file = disk.open(path, Mode::Read)?;
        match most {
            Some(most) => file.take(most as u64).read_to_end(&mut bytes)?,
            None => file.read_to_end(&mut bytes)?,
        };
        Ok(bytes)
    };
    let start = |world: &World, calls| world.on_disk((host, calls), "read", path, read);
    perform(cx, wait, file_call!(fs_read), start, |bytes, _, heap| append(out, heap, &bytes))
}

fn fs_write(cx: &mut Cx, host: Host, path: &str, bytes: &[u8], wait: &mut Wait) -> Flow<Reply> {
    let start = |world: &World, calls| {
        let bytes = bytes.to_vec();
        world.on_disk((host, calls), "write", path, move |disk, path| {
            disk.open(path, Mode::Create)?.write_all(&bytes)
        })
    };
    perform(cx, wait, file_call!(fs_write), start, nothing)
}

fn fs_open(cx: &mut Cx, host: Host, path: &str, mode: u8, wait: &mut Wait) -> Flow<Reply> {
    let (mode, verb) =
        [(Mode::Read, "open"), (Mode::Create, "create"), (Mode::Append, "append to")][usize::from(mode)];
    let start = |world: &World, calls| {
        world.on_disk((host, calls), verb, path, move |disk, path| File::open(disk, path, mode))
    };
    perform(cx, wait, file_call!(fs_open), start, |file, world, _| Ok(world.kept.keep(file)))
}

fn fs_list(cx: &mut Cx, host: Host, path: &str, out: &mut Buffer, wait: &mut Wait) -> Flow<Reply> {
    let start =
        |world: &World, calls| world.on_disk((host, calls), "list", path, |disk, path| disk.list(path));
    perform(cx, wait, file_call!(fs_list), start, |names, _, heap| {
        append(out, heap, names.join("\0").as_bytes())
    })
}

fn fs_stat(cx: &mut Cx, host: Host, path: &str, out: &mut Stat, wait: &mut Wait) -> Flow<Reply> {
    let start =
        |world: &World, calls| world.on_disk((host, calls), "stat", path, |disk, path| disk.stat(path));
    perform(cx, wait, file_call!(fs_stat), start, |stat, _, _| {
        *out = stat;
        Ok(0)
    })
}

fn fs_exists(cx: &mut Cx, host: Host, path: &str, wait: &mut Wait) -> Flow<Reply> {
    let start =
        |world: &World, calls| world.on_disk((host, calls), "find", path, |disk, path| Ok(disk.exists(path)));
    perform(cx, wait, file_call!(fs_exists), start, answer)
}

fn fs_is_symlink(cx: &mut Cx, host: Host, path: &str, wait: &mut Wait) -> Flow<Reply> {
    let start = |world: &World, calls| {
        world.on_disk((host, calls), "find", path, |disk, path| Ok(disk.is_symlink(path)))
    };
    perform(cx, wait, file_call!(fs_is_symlink), start, answer)
}

fn fs_create_dir(cx: &mut Cx, host: Host, path: &str, wait: &mut Wait) -> Flow<Reply> {
    let start = |world: &World, calls| {
        world.on_disk((host, calls), "create", path, |disk, path| disk.create_dir(path))
    };
    perform(cx, wait, file_call!(fs_create_dir), start, nothing)
}

fn fs_remove(cx: &mut Cx, host: Host, path: &str, wait: &mut Wait) -> Flow<Reply> {
    let start =
        |world: &World, calls| world.on_disk((host, calls), "remove", path, |disk, path| disk.remove(path));
    perform(cx, wait, file_call!(fs_remove), start, nothing)
}

fn fs_rename(cx: &mut Cx, host: Host, from: &str, to: &str, wait: &mut Wait) -> Flow<Reply> {
    let start = |world: &World, calls| {
        let paths = (from.to_owned(), to.to_owned());
        let rename = move |disk: &dyn Disk, _: &str| disk.rename(&paths.0, &paths.1);
        world.on_disk((host, calls), "rename", &format!("{} to {}", quoted(from), quoted(to)), rename)
    };
    perform(cx, wait, file_call!(fs_rename), start, nothing)
}

fn file_read(
    cx: &mut Cx,
    file: &File,
    what: u8,
    size: usize,
    out: &mut Buffer,
    wait: &mut Wait,
) -> Flow<Reply> {
    let what = want(cx, what, size);
    let start = |world: &World, calls| world.read_file(file, calls, what);
    perform(cx, wait, file_call!(file_read), start, |bytes, _, heap| {
        append(out, heap, &bytes.ok_or(Halt::Ended)?)
    })
}

fn file_write(cx: &mut Cx, file: &File, bytes: &[u8], wait: &mut Wait) -> Flow<Reply> {
    perform(
        cx,
        wait,
        file_call!(file_write),
        |world, calls| world.write_file(file, calls, bytes.to_vec()),
        nothing,
    )
}

fn file_seek(cx: &mut Cx, file: &File, offset: u64, wait: &mut Wait) -> Flow<Reply> {
    perform(cx, wait, file_call!(file_seek), |world, calls| world.seek_file(file, calls, offset), nothing)
}

fn file_truncate(cx: &mut Cx, file: &File, len: u64, wait: &mut Wait) -> Flow<Reply> {
    perform(
        cx,
        wait,
        file_call!(file_truncate),
        |world, calls| world.truncate_file(file, calls, len),
        nothing,
    )
}

fn file_sync(cx: &mut Cx, file: &File, wait: &mut Wait) -> Flow<Reply> {
    perform(cx, wait, file_call!(file_sync), |world, calls| world.sync_file(file, calls), nothing)
}
