//! Owns Cranelift and the memory that code lives in.

use std::mem::{ManuallyDrop, offset_of};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering::Release};

use cranelift_codegen::Context;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_entity::EntityRef;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{FuncId, Linkage as Visibility, Module, default_libcall_names};

use super::{Entry, runtime, translate};
use crate::bytecode::Program;
use crate::bytecode::isa::DIRECT_ARGS;
use crate::vm::Cx;
use crate::vm::executable::Image;

/// A longer function would keep the compiler from all others for seconds.
const MAX_INSTRUCTIONS: usize = 50_000;

/// The flags of every access: the checker has proved it, and it need not be aligned.
pub const PROVED: MemFlagsData = MemFlagsData::new().with_notrap();

pub fn signature(convention: CallConv, params: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(params), returns: words(results), call_conv: convention }
}

/// The offset of one of `Cx::words`.
pub fn word(index: usize) -> i32 {
    (offset_of!(Cx, words) + 8 * index) as i32
}

/// Calls an address with words.
pub fn call(builder: &mut FunctionBuilder, address: Value, args: &[Value], results: usize) -> Vec<Value> {
    let signature =
        builder.import_signature(signature(builder.func.signature.call_conv, args.len(), results));
    let call = builder.ins().call_indirect(signature, address, args);
    builder.inst_results(call).to_vec()
}

/// Starts the entry block, and gives its parameters.
pub fn begin(builder: &mut FunctionBuilder) -> Vec<Value> {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    builder.block_params(entry).to_vec()
}

/// What native code calls through.
pub struct Linkage {
    /// For each function, its code or else `slow_call`.
    pub table: Box<[AtomicPtr<u8>]>,
    /// Has a native function's signature, and goes to `runtime::call_slowly`.
    pub slow_call: usize,
}

pub struct Compiler {
    jit: Jit,
    linkage: Linkage,
    trampoline: usize,
}

struct Jit {
    module: ManuallyDrop<JITModule>,
    context: Context,
    scratch: FunctionBuilderContext,
}

impl Compiler {
    pub fn new(program: &Program) -> Option<Compiler> {
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_pinned_reg", "true"),
            ("unwind_info", "false"),
            ("enable_verifier", verify),
        ] {
            flags.set(name, value).expect("Cranelift has this setting");
        }
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut jit = Jit {
            context: module.make_context(),
            module: ManuallyDrop::new(module),
            scratch: FunctionBuilderContext::new(),
        };
        let trampoline =
            jit.define("trampoline", 4, 1, |builder, _, _| trampoline(builder))?.as_ptr() as usize;
        let slow_call =
            jit.define("slow call", 2 + DIRECT_ARGS, 2, |builder, _, _| slow_call(builder))?.as_ptr();
        let table = program.routines.keys().map(|_| AtomicPtr::new(slow_call)).collect();
        Some(Compiler { jit, linkage: Linkage { table, slow_call: slow_call as usize }, trampoline })
    }

    pub fn trampoline(&self) -> *mut u8 {
        self.trampoline as *mut u8
    }

    pub fn compile(&mut self, image: &Image, entry: Entry) -> Option<NonNull<u8>> {
        let id = entry.function(&image.program);
        if image.program.code_of(id).len() > MAX_INSTRUCTIONS {
            return None;
        }
        let (params, results) = match entry {
            Entry::Call(_) => (2 + image.program.function(id).params().len().min(DIRECT_ARGS), 2),
            Entry::Resume(_) => (2, 1),
        };
        // Cranelift tells `perf` of this name.
        let name = format!("{} {entry:?}", image.program.function(id).name);
        let code = self.jit.define(&name, params, results, |builder, module, this| {
            let this =
                matches!(entry, Entry::Call(_)).then(|| module.declare_func_in_func(this, builder.func));
            translate::function(builder, image, &self.linkage, entry, this);
        })?;
        if let Entry::Call(function) = entry {
            self.linkage.table[function.index()].store(code.as_ptr(), Release);
        }
        Some(code)
    }
}

impl Jit {
    fn define(
        &mut self,
        name: &str,
        params: usize,
        results: usize,
        write: impl FnOnce(&mut FunctionBuilder, &mut JITModule, FuncId),
    ) -> Option<NonNull<u8>> {
        self.module.clear_context(&mut self.context);
        self.context.func.signature = signature(self.module.isa().default_call_conv(), params, results);
        let id = self.module.declare_function(name, Visibility::Local, &self.context.func.signature).ok()?;
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.scratch);
        write(&mut builder, &mut self.module, id);
        builder.seal_all_blocks();
        builder.finalize(self.module.target_config());
        let defined = self.module.define_function(id, &mut self.context);
        debug_assert!(defined.is_ok(), "{defined:?}\n{}", self.context.func);
        defined.ok()?;
        self.module.finalize_definitions().ok()?;
        NonNull::new(self.module.get_finalized_function(id).cast_mut())
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: every `Cx` holds the image that owns this, so none is left to run the code.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

/// `runtime::Trampoline`
fn trampoline(builder: &mut FunctionBuilder) {
    let params = begin(builder);
    let (cx, code) = (params[0], params[1]);
    let saved = builder.ins().get_pinned_reg(I64);
    builder.ins().set_pinned_reg(cx);
    let mut args = params[2..].to_vec();
    args.extend((0..DIRECT_ARGS).map(|index| builder.ins().load(I64, PROVED, cx, word(index))));
    let results = call(builder, code, &args, 2);
    builder.ins().store(PROVED, results[1], cx, word(0));
    builder.ins().set_pinned_reg(saved);
    builder.ins().return_(&results[..1]);
}

/// `Linkage::slow_call`
fn slow_call(builder: &mut FunctionBuilder) {
    let params = begin(builder);
    let cx = builder.ins().get_pinned_reg(I64);
    for (index, &arg) in params[2..].iter().enumerate() {
        builder.ins().store(PROVED, arg, cx, word(index));
    }
    let helper = builder.ins().iconst(I64, runtime::call_slowly as *const () as i64);
    let status = call(builder, helper, &[cx, params[0], params[1]], 1)[0];
    let result = builder.ins().load(I64, PROVED, cx, word(0));
    builder.ins().return_(&[status, result]);
}
