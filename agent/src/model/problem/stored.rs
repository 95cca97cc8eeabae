//! A list of problems as the state keeps it: bounded, and with each one's class and typed subject.

use std::collections::HashSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Class, Problem, Reason, Subject};
use crate::model::key::Collection;
use crate::model::state::limits::{MESSAGE_CHARS, NAME_CHARS, PROBLEMS};
use crate::model::text::one_line;

#[derive(Serialize, Deserialize)]
struct Record {
    object: Option<String>,
    source: Option<String>,
    reason: Reason,
    message: String,
    /// The subject with its group, which `object` leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<String>,
    /// Only if it does not follow from the reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    class: Option<Class>,
}

impl From<&Problem> for Record {
    fn from(problem: &Problem) -> Self {
        let Problem { source, reason, message, class, .. } = problem.clone();
        let identity = match &problem.object {
            Some(Subject::Object(key)) => Some(key.identity()),
            Some(Subject::Collection(collection)) => Some(collection.identity()),
            Some(Subject::Named(_)) | None => None,
        };
        let class = (class != implied_class(reason, &message)).then_some(class);
        Self { object: problem.object_name(), source, reason, message, identity, class }
    }
}

impl From<Record> for Problem {
    fn from(Record { object, source, reason, message, identity, class }: Record) -> Self {
        let object = identity.as_deref().and_then(subject).or(object.map(Subject::Named));
        Self { object, source, reason, class: class.unwrap_or(implied_class(reason, &message)), message }
    }
}

/// A state without classes tells a stopped head from a stopped wave only by its words.
fn implied_class(reason: Reason, message: &str) -> Class {
    let is_stopped_head = reason == Reason::Stopped && message.starts_with("nothing of this commit");
    if is_stopped_head { Class::HeadFailure } else { Class::of(reason) }
}

fn subject(identity: &str) -> Option<Subject> {
    let mut parts = identity.splitn(3, '/');
    let namespace = Some(parts.next()?).filter(|namespace| !namespace.is_empty());
    let collection = Collection::of_qualified(parts.next()?, namespace);
    Some(parts.next().map(|name| Subject::from(&collection.key(name))).unwrap_or(Subject::Collection(collection)))
}

pub fn serialize<S: Serializer>(problems: &[Problem], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(problems.iter().map(Record::from))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Problem>, D::Error> {
    Ok(Vec::<Record>::deserialize(deserializer)?.into_iter().map(Problem::from).collect())
}

/// The first of `problems` that fit into `bytes`, each cut to a bounded length. The first of each class is always
/// among them, so that the verdict on the stored list is that on the whole.
pub fn bounded(problems: &[Problem], bytes: usize) -> Vec<Problem> {
    let mut classes = HashSet::new();
    let (firsts, others): (Vec<_>, Vec<_>) =
        problems.iter().enumerate().partition(|(_, problem)| classes.insert(problem.class));
    let (mut kept, mut used) = (Vec::new(), 0);
    for (index, problem) in firsts.into_iter().chain(others).take(PROBLEMS) {
        let problem = cut(problem);
        used += serde_json::to_vec(&Record::from(&problem)).map_or(0, |json| json.len());
        if used > bytes && kept.len() >= classes.len() {
            break;
        }
        kept.push((index, problem));
    }
    kept.sort_by_key(|(index, _)| *index);
    kept.into_iter().map(|(_, problem)| problem).collect()
}

/// As it will be read back, or the state in memory would never equal the stored one.
fn cut(problem: &Problem) -> Problem {
    let mut record = Record::from(problem);
    record.identity.take_if(|identity| identity.len() > NAME_CHARS);
    for (text, most) in [(record.object.as_mut(), NAME_CHARS), (record.source.as_mut(), NAME_CHARS)] {
        text.into_iter().for_each(|text| *text = one_line(text, most));
    }
    record.message = one_line(&record.message, MESSAGE_CHARS);
    record.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::key::JOB;

    fn read_back(problems: &[Problem]) -> Vec<Problem> {
        deserialize(serialize(problems, serde_json::value::Serializer).unwrap()).unwrap()
    }

    #[test]
    fn a_problem_keeps_its_subject_and_its_class() {
        let (jobs, nodes) = (Collection::new(JOB, Some("team")), Collection::new(("", "Node"), None));
        let invalid = || Problem::new(Reason::Invalid, "why");
        let problems =
            [invalid().about(&jobs.key("a.b")).of_head(), invalid().about(&jobs), invalid().about(&nodes.key("n"))];
        assert_eq!(read_back(&problems), problems);
    }

    #[test]
    fn a_released_record_is_matched_by_its_name_and_classed_by_its_reason() {
        let stored = serde_json::json!([
            {"object": "team/Job/a", "source": null, "reason": "Unavailable", "message": "down"},
            {"object": null, "source": null, "reason": "Stopped", "message": "nothing of this commit is applied"},
        ]);
        let problems = deserialize(stored).unwrap();
        assert!(problems[0].is_about(&Collection::new(JOB, Some("team")).key("a")));
        assert_eq!([problems[0].class, problems[1].class], [Class::Interruption, Class::HeadFailure]);
    }

    #[test]
    fn a_failure_behind_many_long_delays_is_still_stored() {
        let long = Collection::new(JOB, Some("team")).key(&"n".repeat(60_000));
        let mut problems = vec![Problem::new(Reason::Terminating, "é".repeat(60_000)).about(&long); 100];
        problems.push(Problem::new(Reason::Invalid, "why"));
        let kept = bounded(&problems, 10_000);
        assert_eq!(
            kept.iter().map(|problem| problem.class).collect::<Vec<_>>(),
            [Class::Delay, Class::Delay, Class::Delay, Class::Delay, Class::Failure]
        );
        assert_eq!(read_back(&kept), kept);
    }
}
