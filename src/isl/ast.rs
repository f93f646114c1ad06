//! Runs isl's AST generator, which turns a schedule into loops, and a set or a function into an
//! expression. Its output is copied into Rust values that hold no isl object.

use super::ffi::{methods, object};
use super::{Error, Id, PwAff, Result, Schedule, Set, Space, Val};

/// The generator, with what is known about the parameters.
pub struct AstBuild(Set);

object!(RawBuild, isl_ast_build_copy, isl_ast_build_free);
object!(RawNode, isl_ast_node_copy, isl_ast_node_free);
object!(RawNodes, isl_ast_node_list_copy, isl_ast_node_list_free);
object!(RawExpr, isl_ast_expr_copy, isl_ast_expr_free);

methods! { Set, give:
    fn raw_build() -> RawBuild = isl_ast_build_from_context;
}
methods! { PwAff, give:
    fn align_params(model: &Space) -> PwAff = isl_pw_aff_align_params;
}
methods! { RawNode, lend:
    fn kind() -> Result<usize> = isl_ast_node_get_type;
    fn iterator() -> RawExpr = isl_ast_node_for_get_iterator;
    fn first() -> RawExpr = isl_ast_node_for_get_init;
    fn test() -> RawExpr = isl_ast_node_for_get_cond;
    fn step() -> RawExpr = isl_ast_node_for_get_inc;
    fn body() -> RawNode = isl_ast_node_for_get_body;
    fn condition() -> RawExpr = isl_ast_node_if_get_cond;
    fn then() -> RawNode = isl_ast_node_if_get_then_node;
    fn has_else() -> Result<bool> = isl_ast_node_if_has_else_node;
    fn otherwise() -> RawNode = isl_ast_node_if_get_else_node;
    fn children() -> RawNodes = isl_ast_node_block_get_children;
    fn call() -> RawExpr = isl_ast_node_user_get_expr;
}
methods! { RawNodes, lend:
    fn size() -> Result<usize> = isl_ast_node_list_size;
    fn at(index: usize) -> RawNode = isl_ast_node_list_get_at;
}
methods! { RawExpr, lend:
    fn kind() -> Result<usize> = isl_ast_expr_get_type;
    fn operator() -> Result<usize> = isl_ast_expr_op_get_type;
    fn arity() -> Result<usize> = isl_ast_expr_op_get_n_arg;
    fn argument(index: usize) -> RawExpr = isl_ast_expr_op_get_arg;
    fn id() -> Id = isl_ast_expr_id_get_id;
    fn value() -> Val = isl_ast_expr_int_get_val;
}

/// The operators of isl's expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AstOp {
    And,
    Or,
    Max,
    Min,
    Neg,
    Add,
    Sub,
    Mul,
    /// Division that is exact, or whose dividend is not negative.
    Div,
    FloorDiv,
    /// The remainder of a dividend that is not negative, or that is only compared with zero.
    Rem,
    Select,
    Eq,
    Le,
    Lt,
    Ge,
    Gt,
}

/// An integer expression. A truth value is 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AstExpr {
    Int(i128),
    Name(String),
    Op(AstOp, Vec<AstExpr>),
}

/// A statement of the generated code. A `Call` runs one instance of the statement `name`.
#[derive(Clone, Debug)]
pub enum AstNode {
    For { iterator: String, first: AstExpr, test: AstExpr, step: AstExpr, body: Box<AstNode> },
    If { condition: AstExpr, then: Box<AstNode>, otherwise: Option<Box<AstNode>> },
    Block(Vec<AstNode>),
    Call { name: String, arguments: Vec<AstExpr> },
}

impl RawExpr {
    fn arguments(&self, first: usize) -> Result<Vec<AstExpr>> {
        (first..self.arity()?).map(|index| self.argument(index).read()).collect()
    }

    fn read(&self) -> Result<AstExpr> {
        use AstOp::*;
        // In the order of `isl_ast_expr_op_type`.
        const OPERATORS: [AstOp; 22] = [
            And, And, Or, Or, Max, Min, Neg, Add, Sub, Mul, Div, FloorDiv, Div, Rem, Rem, Select,
            Select, Eq, Le, Lt, Ge, Gt,
        ];
        // These are numbered as in `isl_ast_expr_type`. The only other kind is an integer.
        const OPERATION: usize = 0;
        const NAME: usize = 1;
        Ok(match self.kind()? {
            OPERATION => {
                AstExpr::Op(*OPERATORS.get(self.operator()?).ok_or(Error)?, self.arguments(0)?)
            }
            NAME => AstExpr::Name(self.id().name()?),
            _ => AstExpr::Int(self.value().to_string().parse().map_err(|_| Error)?),
        })
    }
}

impl RawNode {
    fn read(&self) -> Result<AstNode> {
        // These are numbered as in `isl_ast_node_type`.
        const FOR: usize = 1;
        const IF: usize = 2;
        const BLOCK: usize = 3;
        const USER: usize = 5;
        Ok(match self.kind()? {
            FOR => AstNode::For {
                iterator: self.iterator().id().name()?,
                first: self.first().read()?,
                test: self.test().read()?,
                step: self.step().read()?,
                body: Box::new(self.body().read()?),
            },
            IF => AstNode::If {
                condition: self.condition().read()?,
                then: Box::new(self.then().read()?),
                otherwise: self
                    .has_else()?
                    .then(|| self.otherwise().read().map(Box::new))
                    .transpose()?,
            },
            BLOCK => {
                let children = self.children();
                AstNode::Block(
                    (0..children.size()?)
                        .map(|index| children.at(index).read())
                        .collect::<Result<_>>()?,
                )
            }
            USER => {
                let call = self.call();
                AstNode::Call { name: call.argument(0).id().name()?, arguments: call.arguments(1)? }
            }
            _ => return Err(Error),
        })
    }
}

/// Declares a method for an isl function that borrows the generator but consumes its other
/// argument. `methods!` cannot express that mixture.
macro_rules! generator {
    ($name:ident($input:ty) -> $output:ty = $symbol:ident, $raw:ident) => {
        impl RawBuild {
            fn $name(&self, input: &$input) -> Result<$output> {
                use super::ffi::{Arg, Ptr};
                unsafe extern "C" {
                    fn $symbol(build: Ptr, input: Ptr) -> Ptr;
                }
                // SAFETY: isl keeps the generator, takes the copy, and accepts null for both.
                $raw(unsafe { $symbol(self.lend(), input.give()) }).read()
            }
        }
    };
}
generator!(loops(Schedule) -> AstNode = isl_ast_build_node_from_schedule, RawNode);
generator!(condition(Set) -> AstExpr = isl_ast_build_expr_from_set, RawExpr);
generator!(value(PwAff) -> AstExpr = isl_ast_build_expr_from_pw_aff, RawExpr);

impl Set {
    /// A generator for parameters that lie in this set.
    pub fn ast_build(&self) -> AstBuild {
        AstBuild(self.clone())
    }
}

// isl builds an expression only from an input that has exactly the parameters of the context.
impl AstBuild {
    /// The loops that run `schedule`.
    pub fn loops(&self, schedule: &Schedule) -> Result<AstNode> {
        self.0.raw_build().loops(schedule)
    }

    /// The test that the parameters lie in `set`.
    pub fn condition(&self, set: &Set) -> Result<AstExpr> {
        let context = self.0.align_params(&set.space());
        context.raw_build().condition(&set.align_params(&context.space()))
    }

    /// The value of a function of the parameters. It is arbitrary outside the function's domain.
    pub fn value(&self, function: &PwAff) -> Result<AstExpr> {
        let context = self.0.align_params(&function.domain_space());
        context.raw_build().value(&function.align_params(&context.space()))
    }
}
