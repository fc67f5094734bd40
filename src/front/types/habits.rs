//! Direct answers to names that people bring from Rust and Go.

pub(super) fn for_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "HashMap" | "BTreeMap" => "the map type is `Map[K, V]`",
        "HashSet" | "BTreeSet" => "the set type is `Set[T]`",
        "VecDeque" | "LinkedList" => "the double-ended queue is `Deque[T]`",
        "BinaryHeap" => "the priority queue is `Heap[T]`, least first: `use std::heap::Heap;`",
        "Rc" | "Arc" => {
            "a value has one owner: lend it with `&`, `.clone()` it, or keep plain data in a `Pool`"
        }
        "Mutex" | "RwLock" => "threads share no memory: give the value to one thread and send it messages",
        "Cell" | "RefCell" => "plain data may be aliased, so `&mut T` is enough",
        "Sender" | "SyncSender" => "a channel's sending end is `Tx[T]`",
        "Receiver" => "a channel's receiving end is `Rx[T]`",
        "JoinHandle" => "a spawned thread's handle is `Thread[R]`",
        "Duration" => "durations are `u64` milliseconds",
        "Instant" | "SystemTime" => "`sys.clock.now()` gives the time as `u64` nanoseconds",
        "Ordering" => "compare with `<` and `==`; `sort_by` takes a function for \"less than\"",
        "TcpStream" => "a connection is a `Conn`, from `sys.net.connect(…)`",
        "TcpListener" => "a listening socket is a `Listener`, from `sys.net.listen(…)`",
        "WaitGroup" => "`nursery n in sys { … }` waits for the threads started in it",
        "int" | "int64" | "long" => "the signed integers are `i8`, `i16`, `i32`, `i64` and `isize`",
        "uint" | "uint64" => "the unsigned integers are `u8`, `u16`, `u32`, `u64` and `usize`",
        "i128" | "u128" => "the widest integers are `i64` and `u64`",
        "float" | "float64" | "float32" | "double" => "the floats are `f32` and `f64`",
        "string" => "text is `String`, or `&str` when it is lent",
        "byte" => "a byte is a `u8`",
        "rune" => "a character is a `char`",
        "error" => "a function that can fail returns `Result[T, Error]`",
        "void" => "leave out the `->` for a function that gives nothing",
        _ => return None,
    })
}

pub(super) fn for_bound(name: &str) -> &'static str {
    match name {
        "Copy" => "`Plain` allows copying",
        "Clone" | "Eq" | "PartialEq" | "Ord" | "PartialOrd" | "Hash" | "Drop" => {
            "`Data` allows dropping, `.clone()`, `==`, `<` and hashing"
        }
        "Debug" | "Display" => "every type can be formatted, so no bound is needed",
        "Sync" => "no reference crosses a thread boundary, so there is only `Send`",
        _ => "there are no traits: take a function as a parameter instead",
    }
}

pub(super) fn for_value(name: &str) -> Option<&'static str> {
    Some(match name {
        "print" | "println" | "printf" => "print through a capability: `sys.out.println(f\"…\")`",
        "eprint" | "eprintln" => "print through a capability: `sys.err.println(f\"…\")`",
        "format" | "sprintf" => "build text with an f-string: `f\"{name} has {count} items\"`",
        "panic" | "unreachable" | "todo" | "unimplemented" => "stop with `trap(\"why\")`",
        "len" => "a length is the field `.len`",
        "drop" => {
            "an owned value is freed at the end of its scope: to free it sooner, declare it in an inner block"
        }
        "nil" | "null" => "an absent value is `None`",
        "make" | "new" => {
            "collections are made by `Vec::new()` and `Map::new()`, and channels by `sys.chan(cap)`"
        }
        "append" => "add to a `Vec` with `v.push(item)`",
        "min" | "max" | "abs" => "numbers have these as methods: `a.min(b)`, `a.max(b)`, `a.abs()`",
        "spawn" => "start a thread through a capability: `sys.spawn(entry, …)`",
        "sleep" => "wait through a capability: `sys.clock.sleep(ms)`",
        "assert_eq" | "assert_ne" => "write `assert a == b;`, which shows both sides when it fails",
        "this" => "the receiver is called `self`",
        "self" => "only a method with a receiver has `self`: make `&self` its first parameter",
        "sys" => {
            "capabilities are handed down from `fn main(sys: Sys)`: take the one you need as a parameter"
        }
        "sim" => "a test gets its world as a parameter: `test name(mut sim: Sim) { … }`",
        "True" | "False" => "the booleans are `true` and `false`",
        _ => return None,
    })
}

/// `owner` is the name of the receiver's type, without arguments.
pub(super) fn for_method(owner: &str, name: &str) -> Option<&'static str> {
    Some(match (owner, name) {
        (_, "iter" | "into_iter" | "iter_mut" | "values" | "values_mut") => {
            "there are no iterator adaptors: write `for x in &xs`, `for x in &mut xs` or `for x in xs`"
        }
        (_, "enumerate") => "count by index: `for i in 0..xs.len`",
        (_, "collect" | "filter" | "for_each" | "fold" | "sum" | "zip") => {
            "there are no iterator adaptors: write a `for` loop"
        }
        ("Option" | "Result", "as_ref" | "as_mut" | "as_deref") => {
            "match on a reference instead: `if let Some(x) = &slot { … }`"
        }
        ("Vec" | "[T]", "join") => {
            "only texts are joined: push an f-string of each item to a `Vec[String]` first"
        }
        ("str" | "String", "parse") => "each number type parses text: `u64::parse(text)`",
        ("str", "into") => "`to_string()` gives a `String`",
        ("Rx", "try_recv") => "`rx.recv(0)` does not wait",
        (_, "to_string") => "format it with an f-string: `f\"{value}\"`",
        (_, "into" | "try_into") => "numbers convert with `as`, which traps if the value does not fit",
        (_, "cmp" | "partial_cmp" | "eq") => "every `Data` type compares with `<` and `==`",
        (_, "lock") => "threads share no memory: give the value to one thread and send it messages",
        (_, "length" | "size" | "count") => "a length is the field `.len`",
        _ => return None,
    })
}
