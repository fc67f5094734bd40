//! The channel and task workloads. An `unwrap` marks a send or join that cannot fail.

use std::time::Duration;

use tokio::spawn;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

async fn join_sum(tasks: impl IntoIterator<Item = JoinHandle<u64>>) -> u64 {
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

async fn recv_sum(mut input: Receiver<u64>) -> u64 {
    let mut sum = 0;
    while let Some(v) = input.recv().await {
        sum += v;
    }
    sum
}

/// Spawns a task that applies `f` to every message from `input`.
fn stage<T: Send + 'static>(mut input: Receiver<T>, f: impl Fn(T) -> T + Send + 'static) -> Receiver<T> {
    let (tx, output) = channel(input.max_capacity());
    spawn(async move {
        while let Some(v) = input.recv().await {
            tx.send(f(v)).await.unwrap();
        }
    });
    output
}

/// Bounces a counter between two tasks `n` times.
pub async fn pingpong(n: u64) -> u64 {
    let (ping, pinged) = channel(1);
    let mut pong = stage(pinged, |v| v + 1);
    let mut v = 0;
    for _ in 0..n {
        ping.send(v).await.unwrap();
        v = pong.recv().await.unwrap();
    }
    drop(ping);
    assert!(pong.recv().await.is_none());
    v
}

/// Counts a token down from `n` around a ring and names its last holder.
pub async fn ring(n: u64) -> u64 {
    let (mut outputs, inputs): (Vec<_>, Vec<_>) = (0..503).map(|_| channel(1)).unzip();
    let start = outputs[0].clone();
    outputs.rotate_left(1);
    let mut members = Vec::new();
    for (id, (mut input, output)) in (0..).zip(inputs.into_iter().zip(outputs)) {
        // One member leaving drops its `output`, which unwinds the whole ring.
        members.push(spawn(async move {
            while let Some(token) = input.recv().await {
                if token == 0 {
                    return id;
                }
                output.send(token - 1).await.unwrap();
            }
            0
        }));
    }
    start.send(n).await.unwrap();
    drop(start);
    join_sum(members).await
}

/// Streams `n` numbers through three stages.
pub async fn pipeline(n: u64) -> u64 {
    let (tx, source) = channel(128);
    spawn(async move {
        for i in 0..n {
            tx.send(i).await.unwrap();
        }
    });
    let output = stage(source, |x| x + 1);
    let output = stage(output, |x| x * 3);
    let output = stage(output, |x| x % 1000);
    recv_sum(output).await
}

/// Funnels `n` numbers from many producers into one consumer.
pub async fn fanin(n: u64) -> u64 {
    const PRODUCERS: usize = 64;
    let (tx, rx) = channel(256);
    for p in 0..PRODUCERS as u64 {
        let tx = tx.clone();
        spawn(async move {
            for i in (p..n).step_by(PRODUCERS) {
                tx.send(i).await.unwrap();
            }
        });
    }
    drop(tx);
    recv_sum(rx).await
}

/// Makes `n` calls to the owner of a counter. Returns the counter and the sum of the replies.
pub async fn mailbox(n: u64) -> (u64, u64) {
    const CLIENTS: usize = 64;
    let (tx, mut inbox) = channel::<(u64, oneshot::Sender<u64>)>(CLIENTS);
    let owner = spawn(async move {
        let mut counter = 0;
        while let Some((amount, reply)) = inbox.recv().await {
            counter += amount;
            reply.send(counter).unwrap();
        }
        counter
    });
    let mut clients = Vec::new();
    for c in 0..CLIENTS as u64 {
        let tx = tx.clone();
        clients.push(spawn(async move {
            let mut sum = 0;
            for _ in (c..n).step_by(CLIENTS) {
                let (reply, answer) = oneshot::channel();
                tx.send((1, reply)).await.unwrap();
                sum += answer.await.unwrap();
            }
            sum
        }));
    }
    drop(tx);
    let total = join_sum(clients).await;
    (owner.await.unwrap(), total)
}

/// Sums the leaves of a 10-ary tree with a task per node.
#[expect(clippy::manual_async_fn, reason = "recursive spawns need `Send` named")]
pub fn skynet(first: u64, leaves: u64) -> impl Future<Output = u64> + Send {
    async move {
        if leaves <= 1 {
            return first;
        }
        // A `Vec` and not an array, which would enlarge every leaf's task too.
        let step = leaves / 10;
        let children: Vec<_> = (0..10).map(|i| spawn(skynet(first + i * step, step))).collect();
        join_sum(children).await
    }
}

/// Finds the `n`th prime with a chain of one filter task per prime.
pub async fn sieve(n: u64) -> u32 {
    // Only the generator watches for the stop; the filters follow as their inputs close.
    let (stop, stopped) = oneshot::channel::<()>();
    let (numbers, mut tail) = channel(1);
    spawn(async move {
        let mut i = 2;
        while stopped.is_empty() {
            numbers.send(i).await.unwrap();
            i += 1;
        }
    });
    let mut prime = 0;
    for _ in 0..n {
        prime = tail.recv().await.unwrap();
        let (output, next) = channel(1);
        let mut input = std::mem::replace(&mut tail, next);
        spawn(async move {
            while let Some(v) = input.recv().await {
                if v % prime != 0 {
                    output.send(v).await.unwrap();
                }
            }
        });
    }
    stop.send(()).unwrap();
    while tail.recv().await.is_some() {} // drain until the last filter has gone
    prime
}

/// Parks `n` tasks at once, then releases them.
pub async fn idle(n: u64) -> u64 {
    // Each task drops its `starting` as it parks; the channel closes when all have.
    let (starting, mut all_started) = channel::<()>(1);
    let (gates, tasks): (Vec<_>, Vec<_>) = (0..n)
        .map(|_| {
            let (gate, mut parked) = channel(1);
            let starting = starting.clone();
            let task = spawn(async move {
                drop(starting);
                parked.recv().await.unwrap()
            });
            (gate, task)
        })
        .unzip();
    drop(starting);
    all_started.recv().await;
    for (i, gate) in (0..).zip(gates) {
        gate.send(i).await.unwrap();
    }
    join_sum(tasks).await
}

/// Has `n` tasks take ten short sleeps each.
pub async fn timers(n: u64) -> u64 {
    let sleeper = |id| async move {
        let nap = 1 + id % 10;
        let mut slept = 0;
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(nap)).await;
            slept += nap;
        }
        slept
    };
    let tasks: Vec<_> = (0..n).map(|id| spawn(sleeper(id))).collect();
    join_sum(tasks).await
}

/// Circulates a fixed set of large buffers without copying them.
pub async fn frames(n: u64) -> u64 {
    const BUFFERS: usize = 32;
    const SIZE: usize = 64 << 10;
    const STRIDE: usize = 16 << 10;
    let (head, mut back) = channel::<Box<[u8]>>(BUFFERS);
    for k in 1..=3 {
        back = stage(back, move |mut frame| {
            frame[k * STRIDE] = frame[(k - 1) * STRIDE] + 1;
            frame
        });
    }
    let mut sum = 0;
    for i in 0..n {
        let mut frame = if i < BUFFERS as u64 {
            vec![0; SIZE].into_boxed_slice()
        } else {
            let frame = back.recv().await.unwrap();
            sum += u64::from(frame[3 * STRIDE]);
            frame
        };
        frame[0] = (i % 251) as u8;
        head.send(frame).await.unwrap();
    }
    drop(head);
    while let Some(frame) = back.recv().await {
        sum += u64::from(frame[3 * STRIDE]);
    }
    sum
}

/// Counts n-queens solutions with a task per safe placement in the first three rows.
/// `board[r]` is the column of the queen in row `r`, for `r < row`.
#[expect(clippy::manual_async_fn, reason = "recursive spawns need `Send` named")]
pub fn forkjoin(mut board: Vec<i64>, row: usize) -> impl Future<Output = u64> + Send {
    async move {
        if row == board.len().min(3) {
            return queens(&mut board, row);
        }
        let mut children = Vec::new();
        for col in 0..board.len() as i64 {
            if safe(&board[..row], col) {
                board[row] = col;
                children.push(spawn(forkjoin(board.clone(), row + 1)));
            }
        }
        join_sum(children).await
    }
}

fn queens(board: &mut [i64], row: usize) -> u64 {
    if row == board.len() {
        return 1;
    }
    let mut count = 0;
    for col in 0..board.len() as i64 {
        if safe(&board[..row], col) {
            board[row] = col;
            count += queens(board, row + 1);
        }
    }
    count
}

/// Whether a queen can go in column `col` of the row after `placed`.
fn safe(placed: &[i64], col: i64) -> bool {
    placed.iter().enumerate().all(|(r, &c)| {
        let d = (placed.len() - r) as i64;
        c != col && c != col - d && c != col + d
    })
}
