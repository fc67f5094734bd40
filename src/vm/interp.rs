//! The interpreter.

use super::Cx;
use super::builtins::Status;
use super::fiber::Link;
use crate::bytecode::ir::{FloatOp, FuncId, IntOp, Kind, Scalar};
use crate::bytecode::isa::{Instr, Pc, Reg, Regs};

#[cfg(fuzzing)]
unsafe extern "Rust" {
    /// Shows a fuzzer the paths through kola code. `.ci/fuzz` defines it.
    safe fn fuzzer_visit(pc: usize);
}

/// Runs from a stopped or new frame until the fiber stops, or a frame returns to `Exit`. Its
/// frames have their headers already, so only the top one writes to `link`.
///
/// # Safety
/// The frame is the running fiber's top one, laid out for its pc.
#[inline(never)]
pub(super) unsafe fn run(cx: &mut Cx, frame: Link) -> Status {
    let program = &cx.image.program;
    let (code, routines) = (program.code.as_ptr(), program.routines.values().as_slice().as_ptr());
    let mut fp = frame.fp;
    // SAFETY: the encoder makes every register lie in the frame, every jump land in the function and
    // every call be followed by its results. The checker has proved every address.
    unsafe {
        let mut pc = code.add(frame.pc);

        macro_rules! r {
            [$reg:expr] => { *fp.add(usize::from($reg.0)) };
        }
        macro_rules! here {
            () => {
                Link { pc: pc.offset_from_unsigned(code), fp }
            };
        }
        macro_rules! jump_if {
            ($condition:expr, $to:expr) => {
                if $condition {
                    pc = pc.offset($to as isize);
                } else {
                    // Keeps this a branch, which is predicted, where a conditional move would not be.
                    std::arch::asm!("", options(nomem, nostack, preserves_flags));
                }
            };
        }
        macro_rules! check {
            ($holds:expr, $a:expr, $b:expr) => {
                if !$holds {
                    std::hint::cold_path();
                    (cx.words[0], cx.words[1]) = ($a, $b);
                    break Status::Fault;
                }
            };
        }
        macro_rules! checked {
            ($op:expr, $ty:expr, $dst:expr, $a:expr, $b:expr) => {{
                let Some(result) = $op.checked($ty, $a, $b) else {
                    std::hint::cold_path();
                    break Status::Fault;
                };
                r![$dst] = result;
            }};
        }
        macro_rules! arguments {
            ($regs:expr) => {
                [r![$regs[0]], r![$regs[1]], r![$regs[2]], r![$regs[3]]]
            };
        }
        macro_rules! call {
            ($function:expr, $args:expr) => {{
                let args = arguments!($args);
                if let Some(native) = cx.native_call($function) {
                    match cx.call_native(native, $function, fp, args) {
                        Status::Done => {}
                        status => break status,
                    }
                } else {
                    let routine = &*routines.add($function.as_u32() as usize);
                    let caller = here!();
                    fp = cx.push_frame(fp, routine);
                    begin_frame(fp, caller, args);
                    pc = code.add(routine.start as usize);
                }
            }};
        }
        macro_rules! return_to_caller {
            () => {{
                let caller = cx.pop_frame(fp);
                (pc, fp) = (code.add(caller.pc), caller.fp);
            }};
        }

        use {FloatOp as F, IntOp::*, Kind::F64, Scalar::I64, Scalar::U64};
        let status = loop {
            #[cfg(fuzzing)]
            fuzzer_visit(pc.offset_from_unsigned(code));
            let instr = &*pc;
            pc = pc.add(1);
            match *instr {
                Instr::Move { dst, src } => r![dst] = r![src],
                Instr::Const { dst, imm } => r![dst] = imm,
                Instr::FrameAddress { dst, offset } => r![dst] = fp.byte_add(offset as usize) as u64,
                Instr::DataAddress { dst, data } => r![dst] = cx.program().data_address(data),

                Instr::Int { op, ty, dst, a, b } => r![dst] = op.apply(ty, r![a], r![b]),
                Instr::IntImm { op, ty, dst, a, imm } => r![dst] = op.apply(ty, r![a], imm),
                Instr::Add { dst, a, b } => r![dst] = Add.apply(U64, r![a], r![b]),
                Instr::AddImm { dst, a, imm } => r![dst] = Add.apply(U64, r![a], imm),
                Instr::Sub { dst, a, b } => r![dst] = Sub.apply(U64, r![a], r![b]),
                Instr::Mul { dst, a, b } => r![dst] = Mul.apply(U64, r![a], r![b]),
                Instr::MulImm { dst, a, imm } => r![dst] = Mul.apply(U64, r![a], imm),
                Instr::RemImm { dst, a, imm } => r![dst] = Rem.apply(U64, r![a], imm),
                Instr::Xor { dst, a, b } => r![dst] = Xor.apply(U64, r![a], r![b]),
                Instr::AndImm { dst, a, imm } => r![dst] = And.apply(U64, r![a], imm),
                Instr::ShrImm { dst, a, imm } => r![dst] = Shr.apply(U64, r![a], imm),

                Instr::Checked { op, ty, dst, a, b } => checked!(op, ty, dst, r![a], r![b]),
                Instr::AddI64 { dst, a, b } => checked!(Add, I64, dst, r![a], r![b]),
                Instr::AddU64 { dst, a, b } => checked!(Add, U64, dst, r![a], r![b]),
                Instr::SubI64 { dst, a, b } => checked!(Sub, I64, dst, r![a], r![b]),
                Instr::SubU64 { dst, a, b } => checked!(Sub, U64, dst, r![a], r![b]),
                Instr::MulI64 { dst, a, b } => checked!(Mul, I64, dst, r![a], r![b]),
                Instr::MulU64 { dst, a, b } => checked!(Mul, U64, dst, r![a], r![b]),
                Instr::AddI64Imm { dst, a, imm } => checked!(Add, I64, dst, r![a], imm),
                Instr::AddU64Imm { dst, a, imm } => checked!(Add, U64, dst, r![a], imm),
                Instr::SubI64Imm { dst, a, imm } => checked!(Sub, I64, dst, r![a], imm),
                Instr::SubU64Imm { dst, a, imm } => checked!(Sub, U64, dst, r![a], imm),
                Instr::MulI64Imm { dst, a, imm } => checked!(Mul, I64, dst, r![a], imm),
                Instr::MulU64Imm { dst, a, imm } => checked!(Mul, U64, dst, r![a], imm),
                Instr::Overflows { op, ty, dst, a, b } => {
                    r![dst] = op.checked(ty, r![a], r![b]).is_none().into()
                }

                Instr::Float { op, kind, dst, a, b } => r![dst] = op.apply(kind, r![a], r![b]),
                Instr::AddF64 { dst, a, b } => r![dst] = F::Add.apply(F64, r![a], r![b]),
                Instr::SubF64 { dst, a, b } => r![dst] = F::Sub.apply(F64, r![a], r![b]),
                Instr::MulF64 { dst, a, b } => r![dst] = F::Mul.apply(F64, r![a], r![b]),
                Instr::DivF64 { dst, a, b } => r![dst] = F::Div.apply(F64, r![a], r![b]),
                Instr::MulF64Imm { dst, a, imm } => r![dst] = F::Mul.apply(F64, r![a], imm),
                Instr::MulAddF64 { product, dst, a, b, c } => {
                    let (value, other) = (F::Mul.apply(F64, r![a], r![b]), r![c]);
                    r![product] = value;
                    r![dst] = F::Add.apply(F64, other, value);
                }

                Instr::Unary { op, from, to, dst, a } => r![dst] = op.apply(from, to, r![a]),
                Instr::Compare { cond, kind, dst, a, b } => r![dst] = cond.apply(kind, r![a], r![b]).into(),
                Instr::Select { dst, test, a, b } => r![dst] = if r![test] != 0 { r![a] } else { r![b] },
                Instr::Extract { ty, at, dst, word } => r![dst] = ty.extract(r![word], at),
                Instr::Insert { ty, at, dst, word, part } => r![dst] = ty.insert(r![word], r![part], at),

                Instr::Check { cond, kind, a, b } => check!(cond.apply(kind, r![a], r![b]), r![a], r![b]),
                Instr::CheckBelow { a, b } => check!(r![a] < r![b], r![a], r![b]),

                Instr::Index { dst, base, index, stride } => r![dst] = element(r![base], r![index], stride),
                Instr::Element { dst, base, index, len, stride } => {
                    check!(r![index] < r![len], r![index], r![len]);
                    r![dst] = element(r![base], r![index], stride);
                }
                Instr::LoadElement { dst, address, base, index, len } => {
                    check!(r![index] < r![len], r![index], r![len]);
                    let at = element(r![base], r![index], 8);
                    r![address] = at;
                    r![dst] = load(U64, at, 0);
                }
                Instr::LoadIndexed { dst, address, base, index } => {
                    let at = element(r![base], r![index], 8);
                    r![address] = at;
                    r![dst] = load(U64, at, 0);
                }
                Instr::Load { ty, dst, base, offset } => r![dst] = load(ty, r![base], offset),
                Instr::Load8 { dst, base, offset } => r![dst] = load(Scalar::U8, r![base], offset),
                Instr::Load64 { dst, base, offset } => r![dst] = load(U64, r![base], offset),
                Instr::Store { ty, src, base, offset } => store(ty, r![base], offset, r![src]),
                Instr::Store64 { src, base, offset } => store(U64, r![base], offset, r![src]),
                Instr::Store8 { src, base, offset } => store(Scalar::U8, r![base], offset, r![src]),
                Instr::Store64Imm { imm, base, offset } => store(U64, r![base], offset, imm),
                Instr::Copy { to, from, bytes } => {
                    std::ptr::copy(r![from] as *const u8, r![to] as *mut u8, r![bytes] as usize);
                }
                Instr::Alloc { dst, bytes } => match cx.heap.alloc(r![bytes] as usize) {
                    Ok(block) => r![dst] = block.as_ptr() as u64,
                    Err(trap) => break cx.raise(trap),
                },
                Instr::Free { block, bytes } => cx.heap.free(r![block] as *mut u8, r![bytes] as usize),

                Instr::Jump { to } => pc = pc.offset(to as isize),
                Instr::IfEq { a, b, to } => jump_if!(r![a] == r![b], to),
                Instr::IfNe { a, b, to } => jump_if!(r![a] != r![b], to),
                Instr::IfLt { a, b, to } => jump_if!((r![a] as i64) < r![b] as i64, to),
                Instr::IfLe { a, b, to } => jump_if!(r![a] as i64 <= r![b] as i64, to),
                Instr::IfBelow { a, b, to } => jump_if!(r![a] < r![b], to),
                Instr::IfBelowEq { a, b, to } => jump_if!(r![a] <= r![b], to),
                Instr::IfEqImm { a, imm, to } => jump_if!(r![a] == imm, to),
                Instr::IfNeImm { a, imm, to } => jump_if!(r![a] != imm, to),
                Instr::IfLtImm { a, imm, to } => jump_if!((r![a] as i64) < imm as i64, to),
                Instr::IfGtImm { a, imm, to } => jump_if!(r![a] as i64 > imm as i64, to),
                Instr::IfBelowImm { a, imm, to } => jump_if!(r![a] < imm, to),
                Instr::IfAboveImm { a, imm, to } => jump_if!(r![a] > imm, to),
                Instr::IfLtF64 { when, a, b, to } => {
                    jump_if!((f64::from_bits(r![a]) < f64::from_bits(r![b])) == when, to);
                }
                Instr::Switch { a, first, count } => {
                    pc = pc.add(r![a].wrapping_sub(first).min(count.into()) as usize)
                }
                Instr::Poll => {
                    if cx.is_interrupted() {
                        std::hint::cold_path();
                        break Status::Interrupted;
                    }
                    if let Some(native) = cx.native_loop(here!().pc as Pc) {
                        match cx.resume_native(native, fp) {
                            Status::Done => return_to_caller!(),
                            Status::Handover => pc = code.add(cx.pc as usize - 1),
                            // Native code has stopped this frame itself.
                            status => return status,
                        }
                    }
                }

                Instr::Argument { index, src } => cx.words[usize::from(index)] = r![src],
                Instr::Parameter { index, dst } => r![dst] = cx.words[usize::from(index)],
                Instr::Call { function, ref args } => call!(function, args),
                Instr::CallIndirect { function, ref args } => {
                    let function = FuncId::from_u32(r![function] as u32);
                    call!(function, args);
                }
                Instr::Results { count, ref dst } => take_results(fp, count, dst, cx.words.as_ptr()),
                Instr::Return { count: 1, ref src } => {
                    let result = r![src[0]];
                    return_to_caller!();
                    match *pc {
                        Instr::Results { ref dst, .. } => (r![dst[0]], pc) = (result, pc.add(1)),
                        _ => cx.words[0] = result,
                    }
                }
                Instr::Return { ref src, .. } => {
                    cx.words[..src.len()].copy_from_slice(&arguments!(src));
                    return_to_caller!();
                }
                Instr::Builtin { builtin, words, ref args } => {
                    cx.pc = here!().pc as Pc;
                    let words = &raw mut r![words];
                    words.cast::<[u64; 4]>().write(arguments!(args));
                    match (cx.image.builtins[builtin])(cx, words) {
                        Status::Done => {}
                        status => break status,
                    }
                }
                Instr::BuiltinResults { count, words, ref dst } => take_results(fp, count, dst, &r![words]),
                Instr::Exit => return Status::Done,
                Instr::Unreachable => unreachable!("the checker has proved that no path leads here"),
            }
        };
        if cx.link == cx.fiber.cast().as_ptr() {
            cx.tier = super::Tier::Interpreter;
        }
        cx.link.write(here!());
        status
    }
}

/// # Safety
/// `fp` is a new frame.
#[inline(always)]
pub(super) unsafe fn begin_frame(fp: *mut u64, caller: Link, args: [u64; 4]) {
    // SAFETY: every frame has a header and room for the direct arguments.
    unsafe {
        fp.cast::<Link>().write(caller);
        fp.add(Reg::FIRST.0.into()).cast::<[u64; 4]>().write(args);
    }
}

#[inline(always)]
unsafe fn take_results(fp: *mut u64, count: u8, dst: &Regs, from: *const u64) {
    for (index, reg) in dst.iter().enumerate().take(count.into()) {
        // SAFETY: the registers are in the frame, and `from` has `count` words.
        unsafe { *fp.add(reg.0.into()) = *from.add(index) };
    }
}

#[inline(always)]
fn element(base: u64, index: u64, stride: u32) -> u64 {
    base.wrapping_add(index.wrapping_mul(stride.into()))
}

#[inline(always)]
unsafe fn load(ty: Scalar, base: u64, offset: i32) -> u64 {
    let at = base.wrapping_add_signed(offset.into()) as *const u8;
    // SAFETY: the caller passes the address of such a scalar.
    ty.wrap(unsafe {
        match ty.bytes() {
            1 => at.read().into(),
            2 => at.cast::<u16>().read_unaligned().into(),
            4 => at.cast::<u32>().read_unaligned().into(),
            _ => at.cast::<u64>().read_unaligned(),
        }
    })
}

#[inline(always)]
unsafe fn store(ty: Scalar, base: u64, offset: i32, value: u64) {
    let at = base.wrapping_add_signed(offset.into()) as *mut u8;
    // SAFETY: the caller passes the address of such a scalar.
    unsafe {
        match ty.bytes() {
            1 => at.write(value as u8),
            2 => at.cast::<u16>().write_unaligned(value as u16),
            4 => at.cast::<u32>().write_unaligned(value as u32),
            _ => at.cast::<u64>().write_unaligned(value),
        }
    }
}
