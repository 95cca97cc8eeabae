//! The generators, each of which gives one set of parameters for each Application.

mod clusters;
mod combined;
mod git;
mod list;

use super::parameters::{Parameters, flattened};
use super::selector::Selector;
use crate::argocd::template::Style;
use crate::limits;
use crate::reader::{Context, Fields, Refused};

const SUPPORTED: [&str; 5] = ["list", "git", "clusters", "matrix", "merge"];
const UNSUPPORTED: [&str; 4] = ["scmProvider", "pullRequest", "clusterDecisionResource", "plugin"];

#[derive(Clone, Copy)]
pub(super) struct Generators<'a, 'g> {
    pub context: &'g dyn Context<'a>,
    pub style: Style,
}

impl Generators<'_, '_> {
    /// For one item of `generators`: the map of its kind, and what its selector lets through.
    pub fn run(self, item: &Fields) -> Result<(Fields, Vec<Parameters>), Refused> {
        if let Some(kind) = UNSUPPORTED.iter().find(|kind| item.has(kind)) {
            return Err(item.refuse(kind, "is not supported", "list its results in a `list` or a `git` generator"));
        }
        let [kind] = Vec::from_iter(SUPPORTED.into_iter().filter(|kind| item.has(kind)))[..] else {
            return Err(item.refuse("", "is not one generator", &format!("give it one of {}", SUPPORTED.join(", "))));
        };
        let (generator, selector) = (item.map(kind), Selector::read(&item.map("selector")));
        let mut all = match kind {
            "list" => list::run(&generator, self.style)?,
            "git" => git::run(&generator, self)?,
            "clusters" => clusters::run(&generator, self)?,
            "matrix" => combined::matrix(&generator, self)?,
            _ => combined::merge(&generator, self)?,
        };
        all.retain(|parameters| selector.is_empty() || selector.matches(&flattened(parameters.real())));
        Ok((generator, all))
    }
}

pub(super) fn check_count(at: &Fields, count: usize) -> Result<(), Refused> {
    if count <= limits::APPS {
        return Ok(());
    }
    let message = format!("gives more than {} Applications", limits::APPS);
    Err(at.refuse("", &message, "give some to a second instance of croft"))
}
