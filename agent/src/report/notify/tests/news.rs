use croft_config::NotifyEvent::{self, *};
use proptest::prelude::*;

use super::super::notification::{Details, Notification};
use super::super::observation::{Condition, Observation, Topic};
use super::super::told::Told;
use super::{commit, minute};
use crate::model::state::Token;

/// Commit `a` is in force and healthy.
fn well() -> Observation {
    let topics = [Topic::Pause, Topic::InForce, Topic::Rollback, Topic::Head, Topic::Health, Topic::Outage]
        .map(|topic| (topic, None));
    Observation {
        topics: topics.into(),
        in_force: Some(commit('a')),
        deployed: Some("Deployed".into()),
        has_seen_health: true,
    }
}

fn with(mut seen: Observation, topic: Topic, event: NotifyEvent, causes: &[&str]) -> Observation {
    let condition = Condition {
        event,
        headline: event.to_string(),
        commit: None,
        causes: causes.iter().map(|cause| (Token::of_parts([cause]), (*cause).to_owned())).collect(),
        cause_count: causes.len(),
        is_of_health: topic == Topic::Health,
        unrecovered: (topic == Topic::Health).then(|| causes.iter().map(|cause| Token::of_parts([cause])).collect()),
    };
    seen.topics.insert(topic, Some(condition));
    seen
}

fn broken(objects: &[&str]) -> Observation {
    with(well(), Topic::Health, Unhealthy, objects)
}

/// A channel that knows of commit `a`. Each step goes through the stored form, as a restart would.
struct Channel(Told);

impl Channel {
    fn new() -> Self {
        let mut channel = Self(Told::default());
        assert_eq!(channel.events(&well(), 0), [Deployed]);
        channel
    }

    fn see(&mut self, seen: &Observation, at: i64) -> Vec<Notification> {
        self.0 = serde_json::from_value(serde_json::json!(self.0)).unwrap();
        self.0.take_in(seen, minute(at))
    }

    fn events(&mut self, seen: &Observation, at: i64) -> Vec<NotifyEvent> {
        self.see(seen, at).iter().map(|notification| notification.event).collect()
    }
}

#[test]
fn each_object_that_breaks_is_told_once_and_so_is_its_recovery() {
    let mut channel = Channel::new();
    assert_eq!(channel.events(&broken(&["web"]), 1), [Unhealthy]);
    assert_eq!(channel.see(&broken(&["web", "db"]), 2)[0].details.lines, ["db"]);
    assert_eq!(channel.see(&broken(&["db"]), 3)[0].details.lines, ["It was: web"]);
    assert_eq!(channel.events(&Observation::default(), 4), [], "a pass that saw nothing");
    assert_eq!(channel.events(&Observation { has_seen_health: false, ..well() }, 4), []);
    assert_eq!(channel.see(&well(), 5)[0].details.lines, ["It was: db"]);
    assert_eq!(channel.events(&well(), 6), []);
}

#[test]
fn an_object_that_stays_broken_hides_no_news_of_the_others_and_their_flapping_is_summed_up() {
    let (mut channel, one, both) = (Channel::new(), broken(&["db"]), broken(&["db", "web"]));
    channel.see(&one, 0);
    let mut told = Vec::new();
    for at in 1..=30 {
        told.extend(channel.events(if at % 2 == 1 { &both } else { &one }, at));
    }
    assert_eq!(told, [Unhealthy, Recovered, Unhealthy, Recovered, Unhealthy]);
    assert_eq!(channel.0.due_times().min(), Some(minute(40)));
    assert_eq!(channel.see(&one, 40)[0].headline, "Recovered, but another problem goes on");
    assert_eq!(channel.events(&both, 1000), [Unhealthy]);
    assert_eq!(channel.events(&one, 1001), [Recovered]);
}

#[test]
fn flapping_is_summed_up_and_called_over_only_once_it_has_stayed_away() {
    let (mut channel, mut told) = (Channel::new(), Vec::new());
    for round in 0..20 {
        told.extend(channel.see(&broken(&["web"]), 2 * round));
        told.extend(channel.see(&well(), 2 * round + 1));
    }
    assert_eq!(
        Vec::from_iter(told.iter().map(|one| one.event)),
        [Unhealthy, Recovered, Unhealthy, Recovered, Unhealthy]
    );
    assert!(told[4].headline.contains("flapping: 3 times"));
    assert_eq!(channel.0.due_times().min(), Some(minute(49)));
    assert_eq!(channel.events(&well(), 48), []);
    assert_eq!(channel.see(&well(), 49)[0].headline, "Recovered after flapping 20 times");
    assert_eq!(channel.see(&broken(&["web"]), 50)[0].headline, "unhealthy");
}

#[test]
fn after_a_long_bad_spell_the_recovery_is_told_at_once_also_if_it_flapped_before() {
    let mut channel = Channel::new();
    for round in 0..3 {
        channel.see(&well(), 2 * round);
        channel.see(&broken(&["web"]), 2 * round + 1);
    }
    assert_eq!(channel.events(&well(), 30), [Recovered]);
}

#[test]
fn a_rollback_stands_for_the_failure_and_for_the_return() {
    let mut channel = Channel::new();
    let second = Observation { in_force: Some(commit('b')), ..well() };
    assert_eq!(channel.events(&second, 1), [Deployed]);
    assert_eq!(channel.events(&with(second, Topic::InForce, Failed, &["b"]), 2), [Failed]);
    assert_eq!(channel.events(&with(well(), Topic::Rollback, RolledBack, &["b"]), 3), [RolledBack]);
    assert_eq!(channel.events(&with(well(), Topic::Rollback, RolledBack, &["b"]), 4), []);
    assert_eq!(channel.events(&Observation { in_force: Some(commit('c')), ..well() }, 5), [Deployed, Recovered]);
}

#[test]
fn an_outage_is_told_once_it_has_lasted() {
    let (mut channel, down) = (Channel::new(), with(well(), Topic::Outage, Failed, &["git"]));
    for (seen, at) in [(&down, 1), (&well(), 2), (&down, 3), (&down, 7)] {
        assert_eq!(channel.events(seen, at), []);
    }
    assert_eq!(channel.0.due_times().min(), Some(minute(8)));
    assert_eq!(channel.events(&down, 8), [Failed]);
    assert_eq!(channel.events(&well(), 9), [Recovered]);
}

#[test]
fn a_recovery_says_when_another_problem_goes_on() {
    let (mut channel, rejected) = (Channel::new(), |seen| with(seen, Topic::Head, Failed, &["b"]));
    assert_eq!(channel.events(&rejected(broken(&["web"])), 1), [Failed, Unhealthy]);
    assert_eq!(channel.see(&rejected(well()), 2)[0].headline, "Recovered, but another problem goes on");
}

#[test]
fn the_first_repair_is_told_at_once_and_the_next_ones_together() {
    let (mut channel, mut told) = (Channel::new(), Vec::new());
    for at in 0..=10 {
        channel.0.note_repairs(&Details::of(["repaired web"]));
        told.extend(channel.see(&well(), at));
    }
    assert_eq!(
        Vec::from_iter(told.iter().map(|one| one.details.all_lines().join(" "))),
        ["repaired web", "repaired web and 9 more"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_last_word_is_never_good_while_something_is_broken_and_nothing_is_told_twice(
        steps in proptest::collection::vec((0..4u8, 0..8i64), 1..60),
    ) {
        let (mut channel, mut now, mut last) = (Channel::new(), 0, Recovered);
        for (kind, pause) in steps {
            now += pause;
            let seen = [well(), broken(&["web"]), broken(&["db"]), Observation::default()][usize::from(kind)].clone();
            for Notification { event, .. } in channel.see(&seen, now).into_iter().filter(|told| !told.is_partial) {
                prop_assert!(event == Unhealthy || (last, event) == (Unhealthy, Recovered));
                last = event;
            }
            prop_assert!(last == Unhealthy || !matches!(kind, 1 | 2));
            let before = channel.0.clone();
            prop_assert_eq!(channel.events(&seen, now), []);
            prop_assert_eq!(&channel.0, &before);
        }
        let rest = [channel.events(&well(), now), channel.events(&well(), now + 10)].concat();
        prop_assert_eq!(rest.len(), usize::from(last == Unhealthy));
    }
}
