//! The clock, randomness, the environment, signals, the standard streams, child processes and the simulation's controls.

use std::net::IpAddr;

use super::wait::{Reply, Wait, append, appended, patiently, perform, want, world};
use crate::vm::builtins::{Builtin, Flow, Word};
use crate::vm::heap::Buffer;
use crate::vm::{Cx, Trap};
use crate::world::{Host, Object, Sim, Stream, World, after_ms};

pub const TABLE: &[Builtin] = builtins![
    clock_now,
    clock_recent,
    clock_unix_ms,
    rand_fill,
    env_arg,
    env_var,
    signals_hold,
    signals_pending,
    signals_restore,
    output_write,
    output_flush,
    input_read,
    proc_run,
    sim_seed,
    sim_output,
    sim_host,
    sim_dns,
    sim_latency,
    sim_partition,
    sim_crash,
    sim_fail_io,
];

impl Word for Host {
    unsafe fn from_word(word: u64) -> Host {
        Host(word as usize)
    }

    fn into_word(self) -> u64 {
        self.0 as u64
    }
}

fn clock_now(cx: &mut Cx) -> u64 {
    cx.run.sched.world().now()
}

/// The monotonic time, perhaps a tick old. It costs no reading of the clock.
fn clock_recent(cx: &mut Cx) -> u64 {
    cx.run.sched.touch(Object::Clock, false);
    cx.run.sched.recent_time()
}

fn clock_unix_ms(cx: &mut Cx) -> u64 {
    cx.run.sched.world().unix_ms()
}

fn rand_fill(cx: &mut Cx, bytes: &mut [u8]) {
    world(cx).fill_random(bytes);
}

fn env_arg(cx: &mut Cx, index: usize, out: &mut Buffer) -> Result<bool, Trap> {
    let Some(arg) = cx.run.sched.world().args.get(index) else { return Ok(false) };
    out.extend(&mut cx.heap, arg.as_bytes()).map(|()| true)
}

fn env_var(cx: &mut Cx, name: &str, out: &mut Buffer) -> Result<bool, Trap> {
    let Some(value) = cx.run.sched.world().variable(name) else { return Ok(false) };
    out.extend(&mut cx.heap, value.as_bytes()).map(|()| true)
}

fn signals_hold(cx: &mut Cx) {
    cx.run.sched.world().interrupts.hold();
}

fn signals_pending(cx: &mut Cx) -> bool {
    cx.run.sched.world().interrupts.is_pending()
}

fn signals_restore(cx: &mut Cx) {
    cx.run.sched.world().interrupts.restore();
}

fn output_write(cx: &mut Cx, stream: u8, bytes: &[u8], end_line: bool) {
    let world = cx.run.sched.world();
    world.touch(Object::Output, false);
    world
        .output
        .write([Stream::Out, Stream::Err][usize::from(stream)], &[bytes, if end_line { b"\n" } else { b"" }]);
}

fn output_flush(cx: &mut Cx) {
    cx.run.sched.world().output.flush();
}

fn input_read(cx: &mut Cx, what: u8, size: usize, out: &mut Buffer, wait: &mut Wait) -> Flow<Reply> {
    let what = want(cx, what, size);
    // SAFETY: it lies in the world, which outlives the worker and is only ever shared.
    let readiness = unsafe { &*std::ptr::from_ref(cx.run.sched.world().input_readiness()) };
    patiently(cx, wait, call!("a read of standard input", input_read), readiness, |world, heap, _| {
        appended(world.read_input(what, |bytes| append(out, heap, bytes)))
    })
}

/// `proc::Done`.
#[repr(C)]
struct Done {
    code: i32,
    stdout: Buffer,
    stderr: Buffer,
}

fn proc_run(
    cx: &mut Cx,
    program: &str,
    args: &[Buffer],
    input: &[u8],
    done: &mut Done,
    wait: &mut Wait,
) -> Flow<Reply> {
    let start = |world: &World, _| {
        let args = args.iter().map(|arg| String::from_utf8_lossy(arg.as_slice()).into_owned());
        // What the program has printed comes before whatever the child does.
        world.output.flush();
        world.run_child(program.to_owned(), args.collect(), input.to_vec())
    };
    perform(cx, wait, call!("a child process", proc_run), start, |finished, _, heap| {
        done.code = finished.code;
        append(&mut done.stdout, heap, &finished.stdout)?;
        append(&mut done.stderr, heap, &finished.stderr)
    })
}

fn sim(cx: &Cx) -> &Sim {
    world(cx).sim().expect("only a simulated world hands out a `Sim`")
}

fn ip(text: &str) -> Result<IpAddr, Trap> {
    text.parse()
        .map_err(|_| Trap::new(format!("{text:?} is not an IP address, such as 192.0.2.1 or 2001:db8::1")))
}

fn sim_seed(cx: &mut Cx) -> u64 {
    cx.run.sched.world().decisions().reveal_seed()
}

fn sim_output(cx: &mut Cx, out: &mut Buffer) -> Result<(), Trap> {
    let world = cx.run.sched.world();
    world.touch(Object::Output, true);
    out.extend(&mut cx.heap, world.output.captured().as_bytes())
}

fn sim_host(cx: &mut Cx, address: &str) -> Result<Host, Trap> {
    Ok(sim(cx).host(ip(address)?))
}

/// A `&str` as it lies in memory.
#[repr(C)]
struct Text(*const u8, usize);

fn sim_dns(cx: &mut Cx, name: &str, addresses: &[Text]) -> Result<(), Trap> {
    // SAFETY: a kola `&str` is the address and length of live UTF-8.
    let text = |&Text(start, len): &Text| unsafe {
        str::from_utf8_unchecked(std::slice::from_raw_parts(start, len))
    };
    sim(cx).set_names(name, addresses.iter().map(|address| ip(text(address))).collect::<Result<_, _>>()?);
    Ok(())
}

fn sim_latency(cx: &mut Cx, least_ms: u64, most_ms: u64) -> Result<(), Trap> {
    if least_ms > most_ms {
        return Err(Trap::new(format!("latency({least_ms}, {most_ms}): the least is more than the most")));
    }
    sim(cx).set_latency(after_ms(0, least_ms), after_ms(0, most_ms));
    Ok(())
}

fn sim_partition(cx: &mut Cx, a: Host, b: Host, cut: bool) {
    sim(cx).set_partition(a, b, cut);
}

fn sim_crash(cx: &mut Cx, host: Host) -> Flow<()> {
    if host == Host::default() {
        return Flow::Trap(Trap::new(
            "a test cannot crash the host that it runs on; crash one made by `sim.host`",
        ));
    }
    sim(cx).crash(host);
    cx.run.sched.crash_host(host.into_word());
    Flow::Yield(())
}

fn sim_fail_io(cx: &mut Cx, per_mille: u64) {
    sim(cx).set_faults(per_mille);
}
