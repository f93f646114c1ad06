//! Compares domains and array accesses with Polly's. They are compared as sets, and not as text.

use super::{programs, run, tool, unoptimised_ir};
use crate::isl::{Dim, Map, Set};
use crate::jscop;
use crate::llvm::Analysis;
use crate::scop::{Scop, Statement};
use inkwell::context::Context;
use inkwell::module::Module;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::fs;

/// The elements that a block's instances touch, by array and by whether they are written.
type Accesses = BTreeMap<(String, bool), Map>;

/// Unites the accesses within `domain` by array and direction. Scalars are left out.
fn joined(accesses: impl Iterator<Item = (Map, bool)>, domain: &Set) -> Accesses {
    let mut joined = Accesses::new();
    for (relation, writes) in accesses.filter(|(relation, _)| relation.dim(Dim::Out) != Ok(0)) {
        let restricted = relation.reset_tuple_id(Dim::In).intersect_domain(domain);
        joined
            .entry((relation.tuple_name(Dim::Out).unwrap(), writes))
            .and_modify(|union| *union = union.union(&restricted))
            .or_insert(restricted);
    }
    joined
}

/// The differences in one of Polly's statements, which is a whole block.
fn differences(scop: &Scop, ours: &[&Statement], theirs: &jscop::FileStatement) -> Vec<String> {
    let valid = scop.context.subtract(&scop.invalid_context());
    let bare = |domain: &Set| domain.reset_tuple_id().intersect_params(&valid);
    let domain = bare(&scop.ctx.set(&theirs.domain));
    let differing =
        ours.iter().filter(|statement| bare(&statement.domain).is_equal(&domain) != Ok(true));
    let mut found = differing
        .map(|statement| format!("the domain is {}, not {}", statement.domain, theirs.domain))
        .collect_vec();
    let our_accesses = joined(
        ours.iter()
            .flat_map(|statement| &statement.accesses)
            .map(|access| (access.relation.clone(), access.writes())),
        &domain,
    );
    let their_accesses = joined(
        theirs
            .accesses
            .iter()
            .map(|access| (scop.ctx.map(&access.relation), access.kind == jscop::Kind::Write)),
        &domain,
    );
    for key @ (array, writes) in our_accesses.keys().chain(their_accesses.keys()).unique() {
        let (our_map, their_map) = (our_accesses.get(key), their_accesses.get(key));
        let forms =
            our_map.into_iter().flat_map(|map| [Some(map.clone()), off_diagonal(scop, array, map)]);
        let is_theirs = |form: Map| their_map.is_some_and(|map| form.is_equal(map) == Ok(true));
        if !forms.flatten().any(is_theirs) {
            let kind = if *writes { "writes" } else { "reads" };
            found.push(format!("the {kind} of {array} are {our_map:?}, not {their_map:?}"));
        }
    }
    found
}

/// Polly's statements. Polly makes a branch on data one statement, `FIRST__TO__LAST`, whose
/// accesses are here added to the statement of the block `LAST`.
fn statements(text: &str) -> Vec<jscop::FileStatement> {
    let mut statements: Vec<jscop::FileStatement> = vec![];
    for mut next in serde_json::from_str::<jscop::File>(text).unwrap().statements {
        let leads_here = |branch: &mut jscop::FileStatement| {
            branch
                .name
                .split_once("__TO__")
                .is_some_and(|(_, last)| next.name == format!("Stmt_{last}"))
        };
        if let Some(branch) = statements.pop_if(leads_here) {
            next.accesses.extend(branch.accesses);
        }
        statements.push(next);
    }
    statements
}

/// Rewrites an access for rows of `n` elements, if the model has given its array rows of `n + 1`,
/// as it does when only the diagonal is touched.
fn off_diagonal(scop: &Scop, name: &str, access: &Map) -> Option<Map> {
    let array = scop.arrays.iter().find(|array| array.name == name)?;
    let longer = array.strides.len() == 2 && array.strides[0].text.starts_with("(1 + ");
    longer.then(|| {
        access.apply_range(&scop.ctx.map(&format!("{{ {name}[i, j] -> {name}[i, i + j] }}")))
    })
}

#[test]
fn the_classic_kernels_have_the_model_that_polly_gives_them() {
    let (mut compared, mut found) = (0, vec![]);
    for program in programs("classic") {
        let folder = tempfile::tempdir().unwrap();
        let ir = unoptimised_ir(
            &program,
            folder.path(),
            "instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify",
        );
        let flags = [
            "-passes=polly-custom<export-jscop>",
            "-polly-process-unprofitable",
            "-polly-use-llvm-names",
            "-polly-stmt-granularity=bb",
        ];
        run(tool("opt").args(flags).arg("-disable-output").arg(&ir).current_dir(folder.path()));
        let context = Context::create();
        let module = Module::parse_bitcode_from_path(&ir, &context).unwrap();
        for analysis in Analysis::of_module(&module, None) {
            for scop in analysis.scops() {
                let Ok(text) = fs::read_to_string(folder.path().join(jscop::file_name(scop)))
                else {
                    continue;
                };
                compared += 1;
                for theirs in statements(&text) {
                    let in_block = |statement: &&Statement| {
                        statement.name.strip_prefix(&theirs.name).is_some_and(|rest| {
                            rest.is_empty() || rest.len() == 2 && rest.starts_with('_')
                        })
                    };
                    let differences = differences(
                        scop,
                        &scop.statements.iter().filter(in_block).collect_vec(),
                        &theirs,
                    );
                    found.extend(differences.into_iter().map(|difference| {
                        format!("{}, {}: {difference}", scop.function, theirs.name)
                    }));
                }
            }
        }
    }
    assert!(compared >= 20, "Polly has only {compared} of the SCoPs");
    assert_eq!(found, [""; 0]);
}
