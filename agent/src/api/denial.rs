//! A right that the account lacks, in words.

use std::collections::BTreeSet;
use std::fmt;

use super::Need;

/// What croft does with a kind that git has, in the order in which rules are usually written.
pub const OBJECT_VERBS: [&str; 6] = ["get", "list", "watch", "create", "patch", "delete"];

#[derive(Debug, Clone)]
pub struct Denial {
    pub need: Need,
    pub(super) lacking: Vec<&'static str>,
    /// All that croft needs on this resource, so that one grant is enough.
    pub(super) rule: BTreeSet<&'static str>,
    /// Absent if the server would not tell.
    pub(super) account: Option<String>,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Need { group, resource, namespace, .. } = &self.need;
        match &self.account {
            Some(account) => write!(f, "the account {account}")?,
            None => f.write_str("the account in use")?,
        }
        write!(f, " may not {} {resource} ", self.lacking.join(", "))?;
        match namespace {
            // RBAC lets nobody grant what they do not hold.
            Some(namespace) => write!(
                f,
                "in the namespace {namespace}. A cluster administrator, or a namespace admin who has these rights, \
                 can bind it to a Role there"
            )?,
            None => f.write_str("in the cluster. A cluster administrator can bind it to a ClusterRole")?,
        }
        let (verbs, names) = match (self.need.verb, &self.need.name) {
            // Without a name, the rule would give croft the rights of every account there.
            ("impersonate", Some(name)) => ("impersonate".to_owned(), format!(", resourceNames: [{name}]")),
            _ => {
                let mut verbs = Vec::from_iter(self.rule.iter().copied());
                verbs.sort_by_key(|verb| OBJECT_VERBS.iter().position(|known| known == verb));
                (verbs.join(", "), String::new())
            }
        };
        write!(f, " with the rule {{apiGroups: [\"{group}\"], resources: [{resource}]{names}, verbs: [{verbs}]}}")
    }
}
