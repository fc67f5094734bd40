//! Improves many functions at once, each of which may need those before it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use cranelift_entity::PrimaryMap;

use crate::bytecode::ir::{FuncId, Function, Module};
use crate::front::cores;

/// Less code than this does not repay a second core, whose caches are cold.
const SIZE_A_THREAD: usize = 6000;

/// The functions, as each is once it has been improved.
pub struct Improved<'a, T> {
    before: PrimaryMap<FuncId, Mutex<&'a mut Function>>,
    after: PrimaryMap<FuncId, OnceLock<(Function, T)>>,
    improve: &'a (dyn Fn(FuncId, &mut Function, &Improved<T>) -> T + Sync),
}

impl<T> Improved<'_, T> {
    /// Waits, if another thread is at work on it.
    pub fn get(&self, id: FuncId) -> &Function {
        let improve = || {
            let mut function =
                std::mem::take(*self.before[id].lock().expect("nothing panics under the lock"));
            let outcome = (self.improve)(id, &mut function, self);
            (function, outcome)
        };
        &self.after[id].get_or_init(improve).0
    }
}

/// Improves the functions in `order`, and gives the outcomes in that order. Each may ask only for earlier ones.
pub fn each<T: Send + Sync>(
    module: &mut Module,
    order: &[FuncId],
    improve: impl Fn(FuncId, &mut Function, &Improved<T>) -> T + Sync,
) -> Vec<T> {
    let size: usize = order.iter().map(|&id| module.functions[id].size()).sum();
    let after = module.functions.keys().map(|_| OnceLock::new()).collect();
    let before = module.functions.values_mut().map(Mutex::new).collect();
    let (improved, next) = (Improved { before, after, improve: &improve }, AtomicUsize::new(0));
    cores::share(cores::threads_for(size / SIZE_A_THREAD), || {
        while let Some(&id) = order.get(next.fetch_add(1, Relaxed)) {
            improved.get(id);
        }
    });
    let mut after = improved.after;
    let put_back = |&id: &FuncId| {
        let outcome;
        (module.functions[id], outcome) = after[id].take().expect("each was improved");
        outcome
    };
    order.iter().map(put_back).collect()
}
