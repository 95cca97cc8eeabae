//! Whether a commit's statuses meet `git.require`. No I/O and no clock.

use std::time::Duration;

use croft_forge::{State, Status};
use jiff::Timestamp;

/// Why one name is not met.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lack {
    Missing,
    Is(State),
    /// It is successful, and will have been so for long enough then.
    Until(Timestamp),
    /// The instance that set it went on to a later commit too soon.
    Replaced,
}

/// `own` are the commit's statuses, oldest first, and `later` those of the commits after it.
pub(super) fn lack(name: &str, duration: Duration, own: &[Status], later: &[Status], now: Timestamp) -> Option<Lack> {
    let newest_first = || own.iter().rev().filter(|status| status.name == name);
    // A restarted croft says "success" again, which does not begin the time anew.
    let Some(first_success) = newest_first().take_while(|status| status.state == State::Success).last() else {
        return Some(newest_first().next().map_or(Lack::Missing, |status| Lack::Is(status.state)));
    };
    if duration.is_zero() {
        return None;
    }
    let (since, until) = (first_success.at, first_success.at.saturating_add(duration).unwrap_or(Timestamp::MAX));
    let has_replaced =
        |status: &Status| status.name == name && status.at >= since && status.began < until && was_tried(status);
    if name.starts_with("croft/") && later.iter().any(has_replaced) {
        return Some(Lack::Replaced);
    }
    (now < until).then_some(Lack::Until(until))
}

/// A commit that only waits has replaced nothing. One that has failed may have, and so counts.
fn was_tried(status: &Status) -> bool {
    let mut words = status.description.split(' ');
    let waits = (status.state, words.next(), words.nth(1)) == (State::Pending, Some("commit"), Some("waits"));
    // This ends a wait as well as a rollout. The status before it tells which, unless GitLab has changed that in place.
    let only_ends_another = status.description.starts_with("Replaced by ") && status.began == status.at;
    !waits && !only_ends_another
}

#[cfg(test)]
mod tests {
    use State::{Abandoned, Failure, Pending, Success};
    use proptest::prelude::*;

    use super::*;

    const STAGING: &str = "croft/staging/croft";
    const HOUR: Duration = Duration::from_secs(3600);

    fn minute(number: i64) -> Timestamp {
        Timestamp::from_second(number * 60).unwrap()
    }

    fn statuses(name: &str, states: &[(State, i64)]) -> Vec<Status> {
        let status = |&(state, at): &(State, i64)| Status {
            name: name.into(),
            state,
            description: "Syncing".into(),
            at: minute(at),
            began: minute(at),
        };
        states.iter().map(status).collect()
    }

    #[test]
    fn the_time_runs_from_the_first_of_the_last_successes() {
        for (states, expected) in [
            (&[][..], Some(Lack::Missing)),
            (&[(Success, 0), (Pending, 1)], Some(Lack::Is(Pending))),
            (&[(Success, 0), (Failure, 90)], Some(Lack::Is(Failure))),
            (&[(Abandoned, 0)], Some(Lack::Is(Abandoned))),
            (&[(Pending, 0), (Success, 40)], None),
            (&[(Pending, 0), (Success, 41)], Some(Lack::Until(minute(101)))),
            (&[(Success, 0), (Success, 99)], None),
            (&[(Success, 0), (Failure, 50), (Success, 55)], Some(Lack::Until(minute(115)))),
        ] {
            let own = [statuses(STAGING, states), statuses("other", &[(Success, 0)])].concat();
            assert_eq!(lack(STAGING, HOUR, &own, &[], minute(100)), expected, "{states:?}");
        }
    }

    #[test]
    fn a_commit_that_was_replaced_within_the_time_never_qualifies() {
        let judge = |name, later: &[Status]| lack(name, HOUR, &statuses(name, &[(Success, 10)]), later, minute(999));
        assert_eq!(judge(STAGING, &statuses(STAGING, &[(Pending, 69), (Success, 75)])), Some(Lack::Replaced));
        assert_eq!(judge(STAGING, &statuses(STAGING, &[(Failure, 10)])), Some(Lack::Replaced));
        assert_eq!(judge(STAGING, &statuses(STAGING, &[(Pending, 70)])), None);
        // It was rolled back to.
        assert_eq!(judge(STAGING, &statuses(STAGING, &[(Pending, 5), (Failure, 9)])), None);
        assert_eq!(judge(STAGING, &statuses("croft/dev/croft", &[(Pending, 20)])), None);
        assert_eq!(judge("ci", &statuses("ci", &[(Success, 20)])), None);

        let [mut later] = statuses(STAGING, &[(Pending, 20)]).try_into().unwrap();
        later.description = "commit 6d715ef waits until `croft resume --freeze`: frozen by kim".into();
        assert_eq!(judge(STAGING, &[later.clone()]), None);
        // A third commit has come, and the second has never left off waiting.
        let description = "Replaced by 0718376 before it was healthy".into();
        let dropped = Status { state: Abandoned, description, at: minute(30), began: minute(30), ..later.clone() };
        assert_eq!(judge(STAGING, &[later.clone(), dropped.clone()]), None);
        assert_eq!(judge(STAGING, &[Status { began: minute(20), ..dropped }]), Some(Lack::Replaced));
        // GitLab has changed that status in place, and does not say when the rollout began.
        assert_eq!(judge(STAGING, &[Status { state: Success, at: minute(80), ..later }]), Some(Lack::Replaced));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_commit_qualifies_only_if_nothing_but_success_was_said_for_the_whole_time(
            steps in prop::collection::vec((prop::sample::select(vec![Success, Success, Pending, Failure]), 0..50i64), 0..6),
            idle in 0..90i64,
        ) {
            let mut clock = 0;
            let states = Vec::from_iter(steps.into_iter().map(|(state, gap)| { clock += gap; (state, clock) }));
            let start = clock + idle - 60;
            let at_start = states.iter().rposition(|(_, at)| *at <= start);
            let expected = at_start.is_some_and(|first| states[first..].iter().all(|(state, _)| *state == Success));
            prop_assert_eq!(lack("ci", HOUR, &statuses("ci", &states), &[], minute(clock + idle)).is_none(), expected);
        }
    }
}
