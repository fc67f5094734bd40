//! The speed of the tools: `kola check` on generated code, and the schedule explorer.

use std::path::Path;
use std::process::Command;

use crate::contender::SCRATCH;
use crate::measure::{self, Sample};
use crate::{Options, Result};

pub const NAMES: [&str; 2] = ["check", "explore"];

/// Files by name; the first is the one to check.
type Project = Vec<(String, String)>;

struct Shape {
    name: &'static str,
    size: usize,
    /// It is timed again at this many times the size, which should take as many times as long.
    factor: usize,
    generate: fn(usize) -> Project,
}

const SHAPES: [Shape; 6] = [
    Shape { name: "lines of a project", size: 100_000, factor: 3, generate: project },
    Shape { name: "lines of one function", size: 20_000, factor: 10, generate: long_function },
    Shape { name: "arms of a match", size: 5_000, factor: 10, generate: long_match },
    Shape { name: "terms of an expression", size: 10_000, factor: 10, generate: long_expression },
    Shape { name: "fields of a struct", size: 5_000, factor: 10, generate: wide_struct },
    Shape { name: "modules", size: 1_000, factor: 10, generate: many_modules },
];

pub fn run(options: &Options, kola: &Path) -> Result<()> {
    if options.selects("check") {
        check(options, kola)?;
    }
    if options.selects("explore") {
        explore(options, kola)?;
    }
    Ok(())
}

fn check(options: &Options, kola: &Path) -> Result<()> {
    println!("## check\n\n| shape | seconds | a second | MiB | growth |");
    println!("| --- | ---: | ---: | ---: | ---: |");
    for shape in SHAPES {
        let size = if options.small { shape.size / 100 } else { shape.size };
        let time = |size| {
            let folder = Path::new(SCRATCH).join(shape.name.replace(' ', "_")).join(format!("{size}"));
            std::fs::create_dir_all(&folder)?;
            let files = (shape.generate)(size);
            for (name, text) in &files {
                std::fs::write(folder.join(name), text)?;
            }
            median(options, Command::new(kola).arg("check").arg(folder.join(&files[0].0)))
        };
        let (usual, larger) = (time(size)?, time(shape.factor * size)?);
        let (seconds, rate) = (usual.wall_seconds, size as f64 / usual.wall_seconds);
        let growth = format!("{:.1}× for {}×", larger.wall_seconds / seconds, shape.factor);
        println!("| {size} {} | {seconds:.3} | {rate:.0} | {:.0} | {growth} |", shape.name, usual.peak_mib);
    }
    println!();
    Ok(())
}

/// Divides by CPU time, so the rate is for one core however many take part.
fn explore(options: &Options, kola: &Path) -> Result<()> {
    let schedules: u32 = if options.small { 100 } else { 200_000 };
    let mut command = Command::new(kola);
    command.args(["test", "--seeds", &schedules.to_string(), "benches/programs/schedules.kl"]);
    let rate = f64::from(schedules) / median(options, &mut command)?.cpu_seconds;
    println!("## explore\n\n{rate:.0} schedules a second on one core, with three threads and ten messages\n");
    Ok(())
}

fn median(options: &Options, command: &mut Command) -> Result<Sample> {
    let mut samples = Vec::new();
    for _ in 0..options.rounds {
        let ended = measure::to_its_end(command)?;
        if !ended.status.success() {
            return Err(format!("{command:?}: {}", ended.status).into());
        }
        samples.push(ended.sample);
    }
    Ok(Sample::median(&samples).expect("there is at least one round"))
}

fn one_file(text: String) -> Project {
    vec![("main.kl".to_owned(), text)]
}

/// Ordinary code, with structs, enums, generics, loans, resources and text. `NN` makes the names distinct.
const UNIT: &str = r#"pub struct OrderNN {
    id: u64,
    name: String,
    prices: Vec[u64],
}

enum EventNN {
    Placed(OrderNN),
    Dropped { id: u64 },
    Tick,
}

impl OrderNN {
    fn total(&self) -> u64 {
        let mut sum = 0;
        for price in &self.prices {
            if price > 100 { sum += price - price / 10; } else { sum += price; }
        }
        sum
    }
}

fn largestNN[r, T: Data](items: &r [T]) -> Option[&r T] {
    let mut best = items.first()?;
    for i in 1..items.len {
        if items[i] > *best { best = &items[i]; }
    }
    Some(best)
}

fn applyNN(book: &mut Map[u64, OrderNN], event: EventNN) -> String !{alloc(heap)} {
    match event {
        EventNN::Placed(order) => {
            let line = f"{order.name}: {order.total()}, at most {largestNN(&order.prices)}";
            book.insert(order.id, order);
            line
        }
        EventNN::Dropped { id } => f"dropped {book.remove(&id).is_some()}",
        EventNN::Tick => String::new(),
    }
}

pub fn serveNN(mut orders: Rx[OrderNN], mut lines: Tx[String]) -> Result[(), Error] !{io, block, alloc(heap)} {
    defer orders.close();
    defer lines.close();
    let mut book = Map::new();
    while let Some(order) = orders.take()? {
        let id = order.id;
        let event = if id == 0 { EventNN::Dropped { id } } else { EventNN::Placed(order) };
        lines.put(applyNN(&mut book, event))?;
    }
    lines.put(applyNN(&mut book, EventNN::Tick))?;
    Ok(())
}

"#;

fn project(lines: usize) -> Project {
    const UNITS_PER_MODULE: usize = 10;
    let modules = lines.div_ceil(UNIT.lines().count() * UNITS_PER_MODULE);
    let body: String = (0..UNITS_PER_MODULE).map(|unit| UNIT.replace("NN", &unit.to_string())).collect();
    with_modules(modules, |_| format!("{body}pub fn value() -> u64 {{ 1 }}\n"))
}

/// Each module imports the one before it.
fn many_modules(count: usize) -> Project {
    with_modules(count, |m| match m.checked_sub(1) {
        Some(before) => format!("use m{before};\n\npub fn value() -> u64 {{ m{before}::value() + 1 }}\n"),
        None => "pub fn value() -> u64 { 1 }\n".to_owned(),
    })
}

fn with_modules(count: usize, module: impl Fn(usize) -> String) -> Project {
    let imports: String = (0..count).map(|m| format!("use m{m};\n")).collect();
    let calls: String = (0..count).map(|m| format!("    m{m}::value();\n")).collect();
    let mut files = one_file(format!("{imports}\nfn main() {{\n{calls}}}\n"));
    files.extend((0..count).map(|m| (format!("m{m}.kl"), module(m))));
    files
}

/// Owned values, loans, branches and early exits pile up in one body.
fn long_function(lines: usize) -> Project {
    let step = |i| {
        format!(
            "    let mut v{i} = Vec::filled(sum, 2);\n    let view{i} = &v{i}[1..];\n    \
             if view{i}[0] > {i} {{ sum += view{i}[0] % 7; }} else {{ sum += limit?; }}\n    v{i}.push(sum);\n"
        )
    };
    let body: String = (0..lines / 4).map(step).collect();
    let head = "pub fn long(limit: Option[u64]) -> Option[u64] !{alloc(heap)}";
    one_file(format!("{head} {{\n    let mut sum = 0u64;\n{body}    Some(sum)\n}}\n"))
}

fn long_match(arms: usize) -> Project {
    let variants: String = (0..arms).map(|i| format!("    V{i}(u64),\n")).collect();
    let arms: String = (0..arms).map(|i| format!("        Op::V{i}(x) => x + {i},\n")).collect();
    one_file(format!(
        "pub enum Op {{\n{variants}}}\n\npub fn eval(op: Op) -> u64 {{\n    match op {{\n{arms}    }}\n}}\n"
    ))
}

/// Each field is also a parameter, and is given out of order and read.
fn wide_struct(count: usize) -> Project {
    let fields: String = (0..count).map(|i| format!("    f{i}: u64,\n")).collect();
    let given: String = (0..count).rev().map(|i| format!("        f{i},\n")).collect();
    let read: String = (0..count).map(|i| format!("\n        + row.f{i}")).collect();
    let body = format!("    let row = Row {{\n{given}    }};\n    0{read}\n");
    one_file(format!("struct Row {{\n{fields}}}\n\npub fn sum(\n{fields}) -> u64 {{\n{body}}}\n"))
}

fn long_expression(terms: usize) -> Project {
    let rest: String = (1..terms).map(|i| format!("\n        + x * {i}")).collect();
    one_file(format!("pub fn sum(x: u64) -> u64 {{\n    x{rest}\n}}\n"))
}
