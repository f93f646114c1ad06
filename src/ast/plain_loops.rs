//! Has isl generate the loops of a subtree without strips, threads, lanes, packs or caches.
//!
//! The subtree becomes one of isl's schedule trees, and the AST that isl makes of it becomes a
//! [`Tree`].

use super::lower::{Lowering, Scope};
use super::{For, Routine, Run, Style, Tree};
use crate::isl::{AstNode, Dim, PwAff, Schedule, Set};
use crate::scop::{Rejection, StatementId};
use crate::transform::{Instances, Node};
use std::collections::HashMap;
use std::rc::Rc;

/// A statement at one place of the subtree. A statement may have several, so isl knows each by a
/// name of its own.
struct Leaf {
    name: String,
    statement: StatementId,
    routine: Rc<Routine>,
    /// The styles of the subtree's loops around it, from the outermost in.
    styles: Vec<Style>,
}

impl Lowering<'_> {
    pub(super) fn plain_loops<'p>(
        &mut self,
        node: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let mut leaves = vec![];
        let Some(schedule) = self.schedule(node, instances, scope, &mut vec![], &mut leaves)?
        else {
            return Ok(Tree::nothing());
        };
        let context = instances
            .values()
            .fold(scope.context.clone(), |context, set| context.align_params(&set.space()));
        let loops = with_parameters_of(node, context).ast_build().loops(&schedule)?;
        let by_name = leaves.iter().map(|leaf| (leaf.name.as_str(), leaf)).collect();
        Ok(convert(loops, &by_name).0)
    }

    /// The subtree as a schedule tree of isl, or `None` if it runs nothing. `around` has the styles
    /// of the loops on the way here, and the subtree's leaves are added to `leaves`.
    fn schedule<'p>(
        &mut self,
        node: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
        around: &mut Vec<Style>,
        leaves: &mut Vec<Leaf>,
    ) -> Result<Option<Schedule>, Rejection> {
        let ctx = self.scop.ctx.clone();
        Ok(match node {
            Node::Statement(id) => {
                let Some(running) = instances.get(id) else { return Ok(None) };
                let name = format!("L{}", leaves.len());
                let domain = running.set_tuple_id(&ctx.id(&name));
                let routine = match &scope.transfer {
                    Some(transfer) => transfer.clone(),
                    None => Rc::new(self.routine(*id, running, scope)?),
                };
                leaves.push(Leaf { name, statement: *id, routine, styles: around.clone() });
                Some(domain.to_union().unordered())
            }
            Node::Sequence(parts) => {
                let mut sequence: Option<Schedule> = None;
                for part in parts {
                    let next =
                        self.schedule(&part.body, &part.share(instances)?, scope, around, leaves)?;
                    sequence = match (sequence, next) {
                        (Some(earlier), Some(later)) => Some(earlier.then(&later)),
                        (earlier, later) => earlier.or(later),
                    };
                }
                sequence
            }
            Node::Loop(this) => {
                let first = leaves.len();
                around.push(self.style(this));
                let body = self.schedule(&this.body, instances, scope, around, leaves)?;
                around.pop();
                let index_of = |leaf: &Leaf| {
                    PwAff::to_union(
                        &this.index[&leaf.statement].set_tuple_id(Dim::In, &ctx.id(&leaf.name)),
                    )
                };
                let index = leaves[first..]
                    .iter()
                    .map(index_of)
                    .reduce(|union, index| union.union_add(&index));
                // Splitting an outer loop into ranges would copy everything inside it.
                let atomic = this.body.has_loop() && leaves.len() - first > 1;
                body.zip(index).map(|(body, index)| {
                    if this.unrolled {
                        body.unrolled_over(&index)
                    } else {
                        body.inside_loop(&index, atomic)
                    }
                })
            }
            Node::Local(local) => {
                let scope = self.with_local(local, instances, scope)?;
                self.schedule(&local.body, instances, &scope, around, leaves)?
            }
            Node::Lanes(_) | Node::Pack(_) | Node::Cache(_) => {
                unreachable!("staged nodes are generated alone")
            }
        })
    }
}

/// Adds the parameters of the subtree's indices to the context. isl refuses an index with a
/// parameter that the context lacks, even if it is unused.
fn with_parameters_of(node: &Node, mut context: Set) -> Set {
    if let Node::Loop(this) = node {
        context = this
            .index
            .values()
            .fold(context, |context, index| context.align_params(&index.domain_space()));
    }
    node.children().into_iter().fold(context, |context, child| with_parameters_of(child, context))
}

/// Converts isl's AST. It also returns any one leaf below the node, whose styles are those of the
/// loops around the node.
fn convert<'l>(node: AstNode, leaves: &HashMap<&str, &'l Leaf>) -> (Tree, Option<&'l Leaf>) {
    match node {
        AstNode::Call { name, arguments } => {
            let leaf = leaves[name.as_str()];
            (Tree::Run(Run { counters: arguments, routine: leaf.routine.clone() }), Some(leaf))
        }
        AstNode::Block(children) => {
            let (trees, below): (Vec<_>, Vec<_>) =
                children.into_iter().map(|child| convert(child, leaves)).unzip();
            (Tree::Block(trees), below.into_iter().flatten().next())
        }
        AstNode::If { condition, then, otherwise } => {
            let (then, leaf) = convert(*then, leaves);
            let otherwise =
                otherwise.map_or(Tree::nothing(), |otherwise| convert(*otherwise, leaves).0);
            (Tree::If(condition, Box::new(then), Box::new(otherwise)), leaf)
        }
        AstNode::For { iterator, first, test, step, body } => {
            let (body, leaf) = convert(*body, leaves);
            // isl names its loops `c0`, `c1`, … by their depth in the schedule.
            let style = leaf
                .and_then(|leaf| leaf.styles.get(iterator[1..].parse::<usize>().ok()?).copied())
                .unwrap_or_default();
            let for_loop = For {
                variable: iterator,
                first,
                test,
                step,
                style,
                shown: None,
                stretch: None,
                body,
            };
            (Tree::For(Box::new(for_loop)), leaf)
        }
    }
}
