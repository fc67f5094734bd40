//! Builds the graph of a typed body, and refuses what is wrong on any path at all.
//!
//! Blocks are laid out in the order in which they are started, which puts each after those that jump
//! to it. Code that cannot be reached is built like any other, and dropped at the end.

mod access;
mod control;
mod discards;
mod expr;
mod matching;
mod patterns;
mod scopes;
mod sugar;

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use self::access::Guarded;
use self::scopes::{Exit, Scope};
use super::draft::{Draft, Origin};
use super::mir::{
    Block, BlockId, Constant, Operand, Place, Rvalue, Statement, StatementKind, Step, Terminator,
    TerminatorKind,
};
use crate::front::types::tree::{self, Arena, BinaryOp, ExprId, LocalId};
use crate::front::types::{Mutability, Ty, Types};
use crate::front::{Diagnostic, Span};

/// A `defer` is copied for its exits and a guard for its alternatives, so nesting them multiplies the code.
/// Any other body needs fewer copies of each expression than this.
const COPIES: usize = 128;
const SPARE_BUDGET: usize = 1 << 17;

struct Builder<'a> {
    draft: Draft<'a>,
    diagnostics: Vec<Diagnostic>,
    current: BlockId,
    /// Those of the current block, which gets a list of just their size when the next is started.
    statements: Vec<Statement>,
    layout: Vec<BlockId>,
    /// Where each variable lives. A `defer` declares its own afresh at each exit.
    variables: Vec<Place>,
    /// The `Arena` behind each region that may be allocated in.
    arenas: FxHashMap<Arena, Place>,
    scopes: Vec<Scope>,
    /// The scope at whose end new temporaries die.
    temporaries: usize,
    /// The temporaries that a `let` keeps, each with the scope of that `let`.
    extended: FxHashMap<ExprId, usize>,
    /// The loops and other blocks around the current point that decide where a jump goes.
    exits: Vec<Exit>,
    guarded: Vec<Guarded>,
    /// How many more expressions may be built.
    budget: usize,
}

impl<'a> Deref for Builder<'a> {
    type Target = Draft<'a>;

    fn deref(&self) -> &Draft<'a> {
        &self.draft
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.draft
    }
}

pub fn draft<'a>(types: &'a Types, tree: &'a tree::Body) -> (Draft<'a>, Vec<Diagnostic>) {
    let mut builder = Builder {
        draft: Draft::new(types, tree),
        diagnostics: Vec::new(),
        current: BlockId(0),
        statements: Vec::with_capacity(32),
        layout: Vec::with_capacity(tree.exprs.len() / 2),
        variables: vec![Place(0); tree.locals.len()],
        arenas: FxHashMap::default(),
        scopes: Vec::with_capacity(16),
        temporaries: 0,
        extended: FxHashMap::default(),
        exits: Vec::new(),
        guarded: Vec::new(),
        budget: SPARE_BUDGET + COPIES * tree.exprs.len(),
    };

    builder.function();
    builder.lay_out();
    if builder.budget == 0 {
        let name = types.function(tree.function).head.name.span;
        let error = Diagnostic::error(15, name, "this function nests too many `defer`s or guards")
            .note("a `defer` is copied to the exits of its block, and a guard to each side of a `|`");
        builder.diagnostics.push(error.help("move the inner ones into functions of their own"));
    }
    (builder.draft, builder.diagnostics)
}

fn int(value: u64, ty: Ty) -> Operand {
    Operand::Constant(Constant::Int(value), ty)
}

fn unit() -> Operand {
    Operand::Constant(Constant::Unit, Ty::UNIT)
}

impl Builder<'_> {
    fn function(&mut self) {
        let (types, tree) = (self.types, self.tree);
        let signature = types.signature(tree.function);
        let span = tree[tree.root].span;
        self.start_fresh();
        let result = self.temporary(types.erase_regions(signature.result), span);
        self.push_scope();
        let mut handles = Vec::new();
        for &region in &signature.arenas {
            let arena = types.signature(types.lang_fn("region::open")).result;
            let ty = self.types.reference(Mutability::Shared, arena);
            handles.push((region, self.temporary(ty, span)));
        }
        for &parameter in &tree.params {
            self.declare(parameter, Origin::Variable(parameter));
        }
        self.body.parameters = self.body.locals.len() - 1;
        for (region, handle) in handles {
            let arena = self.pointee(handle);
            self.arenas.insert(Arena::Param(region), arena);
        }
        self.compute(tree.root, result);
        self.pop_scope(span);
        self.terminate(TerminatorKind::Return, span.last());
        self.start_fresh();
    }

    /// Drops the blocks that cannot be reached, and numbers the others in the order they were started.
    fn lay_out(&mut self) {
        const UNREACHED: u32 = u32::MAX;
        let mut blocks = std::mem::take(&mut self.body.blocks);
        let mut reached = vec![false; blocks.len()];
        let mut numbers = vec![UNREACHED; blocks.len()];
        reached[0] = true;
        self.draft.body.blocks.reserve(self.layout.len());
        for &id in &self.layout {
            if reached[id.index()] {
                let block = std::mem::take(&mut blocks[id.index()]);
                block.terminator.kind.successors().for_each(|next| reached[next.index()] = true);
                numbers[id.index()] = self.draft.body.blocks.len() as u32;
                self.draft.body.blocks.push(block);
            }
        }
        let renumber = |id: &mut BlockId| *id = BlockId(numbers[id.index()]);
        for block in &mut self.body.blocks {
            match &mut block.terminator.kind {
                TerminatorKind::Goto(target) | TerminatorKind::Repeat(target) => renumber(target),
                TerminatorKind::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(renumber)
                }
                TerminatorKind::Switch { cases, otherwise, .. } => {
                    cases.iter_mut().map(|(_, target)| target).chain([otherwise]).for_each(renumber);
                }
                TerminatorKind::Return | TerminatorKind::NoArm | TerminatorKind::Unreachable => {}
            }
        }
        for marked in [&mut self.draft.joins, &mut self.draft.far_exits] {
            marked.retain_mut(|(block, _)| {
                renumber(block);
                block.0 != UNREACHED
            });
        }
    }

    fn new_block(&mut self) -> BlockId {
        self.body.blocks.push(Block::default());
        BlockId(self.body.blocks.len() as u32 - 1)
    }

    /// Goes on in `block`. The block that is left ends in `Unreachable` unless it was terminated.
    fn start(&mut self, block: BlockId) {
        if !self.statements.is_empty() {
            let mut statements = Vec::with_capacity(self.statements.len());
            statements.append(&mut self.statements);
            self.draft.body.blocks[self.current.index()].statements = statements;
        }
        self.current = block;
        self.layout.push(block);
    }

    /// Goes on in a block that nothing jumps to.
    fn start_fresh(&mut self) {
        let block = self.new_block();
        self.start(block);
    }

    /// Falls through into `block`.
    fn enter(&mut self, block: BlockId, span: Span) {
        self.goto(block, span);
        self.start(block);
    }

    /// Falls through into a block where paths must agree on what is owed.
    fn enter_join(&mut self, block: BlockId, span: Span) {
        self.enter(block, span);
        self.joins.push((block, span));
    }

    fn terminate(&mut self, kind: TerminatorKind, span: Span) {
        self.draft.body.blocks[self.current.index()].terminator = Terminator { kind, span, cleanup: None };
    }

    fn goto(&mut self, target: BlockId, span: Span) {
        self.terminate(TerminatorKind::Goto(target), span);
    }

    /// Goes on if the comparison holds, and otherwise jumps.
    fn require(&mut self, comparison: Rvalue, otherwise: BlockId, span: Span) {
        let condition = Operand::Copy(self.store(comparison, Ty::BOOL, span));
        let then = self.new_block();
        self.terminate(TerminatorKind::If { condition, then, otherwise }, span);
        self.start(then);
    }

    #[inline]
    fn emit(&mut self, kind: StatementKind, span: Span) {
        self.statements.push(Statement { kind, span, cleanup: None });
    }

    #[inline]
    fn assign(&mut self, place: Place, value: Rvalue, span: Span) {
        self.emit(StatementKind::Assign(place, value), span);
    }

    /// A local that has no scope: it is plain and never lent, or it is moved before anything else happens.
    fn temporary(&mut self, ty: Ty, span: Span) -> Place {
        self.add_local(ty, span, Origin::Temporary)
    }

    /// Puts a value in a [`Self::temporary`].
    fn store(&mut self, value: Rvalue, ty: Ty, span: Span) -> Place {
        let place = self.temporary(ty, span);
        self.assign(place, value, span);
        place
    }

    /// Makes a variable that lasts until the innermost scope ends.
    fn declare(&mut self, id: LocalId, origin: Origin) -> Place {
        let variable = &self.tree[id];
        let place = self.add_local(variable.ty, variable.span, origin);
        self.end_with(self.scopes.len() - 1, place);
        self.variables[id.index()] = place;
        place
    }

    /// What the reference in `place` points to.
    fn pointee(&mut self, place: Place) -> Place {
        let ty = self.inner(self.ty(place));
        self.step(place, Step::Deref, ty)
    }

    /// `left op right`, for arithmetic of the builder's own that is known not to overflow.
    fn offset(&self, left: Place, op: BinaryOp, right: u64) -> Rvalue {
        Rvalue::Binary(op, Operand::Copy(left), int(right, self.ty(left)))
    }
}
