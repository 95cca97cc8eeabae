use std::time::Duration;

use croft_config::NotifyEvent::{Deployed, Drift};

use super::super::journal::{Entry, Journal, MOST_WAITING};
use super::super::notification::Details;
use super::super::outlet::Outlet;
use super::super::post::{Outcome, PostError, asked_wait};
use super::{minute, notification, targets};

fn deliver(journal: &mut Journal, to: &str) -> usize {
    let (id, dropped) = journal.next_for(to).map(|(next, dropped)| (next.id, dropped)).unwrap();
    journal.record(&[Entry::Delivered { to: to.into(), id, dropped }], &targets(&["up", "down"]), minute(0));
    dropped
}

#[test]
fn a_receiver_that_is_down_loses_the_oldest_and_is_told_how_many_while_the_other_loses_none() {
    let (mut journal, targets) = (Journal::default(), targets(&["up", "down"]));
    for at in 0..60 {
        let mut news = notification(Deployed, minute(at));
        news.details = Details::of(["\u{1f600}".repeat(5000), "\"".repeat(5000), "\u{1f600}".repeat(5000)]);
        journal.record(&[Entry::Happened(news)], &targets, minute(at));
        assert_eq!(deliver(&mut journal, "up"), 0);
    }
    assert_eq!(journal.waiting.len(), MOST_WAITING);
    assert!(serde_json::to_string(&journal).unwrap().len() < 500_000);
    assert_eq!(journal.next_for("down").unwrap().0.time, minute(10));
    assert_eq!([deliver(&mut journal, "down"), deliver(&mut journal, "down")], [10, 0]);
}

#[test]
fn nothing_waits_for_more_than_a_day_or_for_a_receiver_that_is_gone_or_does_not_want_it() {
    let (mut journal, both) = (Journal::default(), targets(&["up", "down"]));
    journal.record(&[Deployed, Drift].map(|event| Entry::Happened(notification(event, minute(0)))), &both, minute(0));
    assert_eq!(journal.waiting.len(), 1);
    assert_eq!(journal.clone().record(&[], &both, minute(24 * 60 + 1)), 2);
    assert_eq!(journal.record(&[], &targets(&["other"]), minute(1)), 0);
    assert_eq!(journal, Journal::default());
}

#[test]
fn the_wait_that_a_receiver_asks_for_is_read_in_each_form_and_bounded() {
    for (headers, millis) in [
        (&[("retry-after", "30")][..], Some(30_000)),
        (&[("retry-after", "1.5")], Some(1500)),
        (&[("retry-after", "999999999")], Some(3_600_000)),
        (&[("retry-after", "-1")], None),
        (&[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset-after", "2.25")], Some(2250)),
        (&[("x-ratelimit-remaining", "4"), ("x-ratelimit-reset-after", "2.25")], None),
    ] {
        let map = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        assert_eq!(asked_wait(&map), millis.map(Duration::from_millis), "{headers:?}");
    }
}

#[test]
fn the_next_try_comes_no_sooner_than_asked_and_than_the_service_allows() {
    let limited = || Err(PostError::Refused { status: reqwest::StatusCode::TOO_MANY_REQUESTS, code: None });
    for (provider, result, asked, least) in
        [("slack", Ok(()), None, 1), ("discord", Ok(()), None, 2), ("webhook", limited(), Some(600), 600)]
    {
        let (mut outlet, before) = (Outlet::new(targets(&["a"]).remove(0)), tokio::time::Instant::now());
        outlet.target.provider = croft_config::NotifyProvider::of_word(provider).unwrap();
        outlet.finish(Outcome { result, wait: asked.map(Duration::from_secs) }, true);
        assert!(outlet.due >= before + Duration::from_secs(least), "{provider}");
        assert_eq!(outlet.is_worth_waiting_for(), asked.is_none());
    }
}
