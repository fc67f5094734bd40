//! The IR as text.

use std::fmt;

use super::*;

impl Function {
    fn show(&self, value: Value) -> String {
        match (self.constant_of(value), self.kind(value)) {
            (None, _) => value.to_string(),
            (Some(Constant::Bits(bits)), Kind::Int) => (bits as i64).to_string(),
            (Some(Constant::Bits(bits)), Kind::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Some(Constant::Bits(bits)), Kind::F64) => format!("{:?}", f64::from_bits(bits)),
            (Some(Constant::Slot(slot, offset)), _) => format!("{slot}+{offset}"),
            (Some(Constant::Data(data)), _) => data.to_string(),
            (Some(Constant::Func(function)), _) => function.to_string(),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.show(value)).collect::<Vec<_>>().join(", ")
    }

    fn write_inst(&self, out: &mut fmt::Formatter, inst: &Inst) -> fmt::Result {
        let assigns = if inst.results.is_empty() { "" } else { " = " };
        write!(out, "    {}{assigns}", self.list(&inst.results))?;
        match inst.op {
            Op::Load(at) => write!(out, "Load({:?}, +{}, {:?})", at.scalar, at.offset, at.alias)?,
            Op::Store(at) => write!(out, "Store({:?}, +{}, {:?})", at.scalar, at.offset, at.alias)?,
            op => write!(out, "{op:?}")?,
        }
        write!(out, " {}", self.list(&inst.args))?;
        if let Some(cleanup) = inst.site.as_ref().and_then(|site| site.cleanup) {
            write!(out, "  ; {cleanup} [{}]", self.list(&inst.held().collect::<Values>()))?;
        }
        writeln!(out)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "fn {} -> {:?}", self.name, self.results)?;
        for (block, BlockData { params, insts, exit }) in &self.blocks {
            writeln!(out, "  {block}({}):", self.list(params))?;
            insts.iter().try_for_each(|inst| self.write_inst(out, inst))?;
            write!(out, "    {:?} {}", exit.kind, self.list(&exit.args))?;
            exit.edges
                .iter()
                .try_for_each(|edge| write!(out, " -> {}({})", edge.to, self.list(&edge.args)))?;
            writeln!(out)?;
        }
        Ok(())
    }
}
