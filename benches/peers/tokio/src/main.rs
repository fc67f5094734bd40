//! `peer <workload> <n>` runs one benchmark workload and prints its one-line result.
//! The workloads are defined in `../../WORKLOADS.md`.

mod concurrency;
mod http;

use std::process::ExitCode;

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Returns the text that follows the workload's name on the output line,
/// or `None` if the arguments name nothing to run.
async fn run(name: String, n: u64) -> Option<String> {
    use concurrency::*;
    Some(match name.as_str() {
        "pingpong" => pingpong(n).await.to_string(),
        "ring" => ring(n).await.to_string(),
        "pipeline" => pipeline(n).await.to_string(),
        "fanin" => fanin(n).await.to_string(),
        "mailbox" => {
            let (counter, total) = mailbox(n).await;
            format!("{counter} {total}")
        }
        "skynet" => skynet(0, n).await.to_string(),
        "sieve" => sieve(n).await.to_string(),
        "idle" => idle(n).await.to_string(),
        "timers" => timers(n).await.to_string(),
        "frames" => frames(n).await.to_string(),
        "forkjoin" => forkjoin(vec![0; n as usize], 0).await.to_string(),
        "http" => http::serve_hello(n.try_into().ok()?).await,
        _ => return None,
    })
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [name, n] = &args[..] else { return usage() };
    let Ok(n @ 1..) = n.parse() else {
        return usage();
    };

    // The multi-thread runtime, sized by TOKIO_WORKER_THREADS. The workload is spawned, since
    // `block_on` would poll it outside the pool and make each wake-up cross OS threads.
    let runtime = tokio::runtime::Runtime::new().expect("start the runtime");
    let workload = runtime.spawn(run(name.clone(), n));
    let Some(result) = runtime.block_on(workload).expect("run the workload") else {
        return usage();
    };
    println!("{name} {result}");
    ExitCode::SUCCESS
}

fn usage() -> ExitCode {
    eprintln!("usage: peer <workload> <n>, with n >= 1 (see WORKLOADS.md)");
    ExitCode::from(2)
}
