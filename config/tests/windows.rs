use croft_config::SyncWindows;
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::*;

fn windows(items: &str) -> SyncWindows {
    settings(&format!("sync: {{windows: [{items}]}}")).windows
}

fn at(time: &str) -> i64 {
    time.parse::<Timestamp>().unwrap().as_second()
}

/// Asserts whether they are open at the first time, and that they change at each of the others.
#[track_caller]
fn assert_turns(items: &str, mut is_open: bool, times: &[&str]) {
    let windows = windows(items);
    for pair in times.windows(2) {
        assert_eq!(windows.are_open(at(pair[0])), is_open, "{}", pair[0]);
        let next = windows.next_change(at(pair[0])).map(|next| Timestamp::from_second(next).unwrap());
        assert_eq!(next, pair[1].parse().ok(), "after {}", pair[0]);
        is_open = !is_open;
    }
}

#[test]
fn deny_wins_and_one_allow_window_is_enough() {
    let items = "{kind: allow, schedule: '0 8 * * mon-fri', duration: 4h}, {kind: allow, schedule: '0 12 * * 1-5', duration: 4h},
        {kind: deny, schedule: '0 11 * * fri', duration: 3d}";
    let times = ["2027-01-07T00:00Z", "2027-01-07T08:00Z", "2027-01-07T16:00Z", "2027-01-08T08:00Z"];
    assert_turns(items, false, &[&times[..], &["2027-01-08T11:00Z", "2027-01-11T11:00Z"]].concat());
    assert_turns("", true, &["2027-01-07T00:00Z", "never"]);
    assert_turns("{kind: deny, schedule: '* * * * *', duration: 1h}", false, &["2027-01-07T00:00:30Z", "never"]);
    let weekend = "{kind: deny, schedule: '* * * * sat,sun', duration: 1m}";
    assert_turns(weekend, true, &["2027-01-07T00:00Z", "2027-01-09T00:00Z", "2027-01-11T00:00Z"]);
}

#[test]
fn a_window_begins_by_the_local_clock_and_lasts_its_duration_when_the_clocks_change() {
    let daily = |time| format!("{{kind: allow, schedule: '{time} * * *', duration: 1h, timeZone: Europe/Berlin}}");
    let (spring, autumn) = ("2027-03-27T12:00+01:00", "2027-10-30T12:00+02:00");
    assert_turns(&daily("0 9"), false, &[spring, "2027-03-28T09:00+02:00", "2027-03-28T10:00+02:00"]);
    assert_turns(&daily("0 9"), false, &[autumn, "2027-10-31T09:00+01:00", "2027-10-31T10:00+01:00"]);
    assert_turns(&daily("30 1"), false, &[spring, "2027-03-28T01:30+01:00", "2027-03-28T03:30+02:00"]);
    // 02:30 is left out in spring, and comes twice in autumn.
    let skipped = [spring, "2027-03-28T03:00+02:00", "2027-03-28T04:00+02:00", "2027-03-29T02:30+02:00"];
    assert_turns(&daily("30 2"), false, &skipped);
    let repeated = [autumn, "2027-10-31T02:30+02:00", "2027-10-31T02:30+01:00", "2027-11-01T02:30+01:00"];
    assert_turns(&daily("30 2"), false, &repeated);
}

#[test]
fn a_bad_window_is_refused_with_its_place_and_what_to_write() {
    for (item, words) in [
        ("deny", "must be a map"),
        ("{schedule: '0 0 * * *', duration: 1h}", "allow or deny"),
        ("{kind: deny, duration: 1h}", "five fields"),
        ("{kind: deny, schedule: '0 0 0 * * *', duration: 1h}", "five fields"),
        ("{kind: deny, schedule: '0 24 * * *', duration: 1h}", "five fields"),
        ("{kind: deny, schedule: '0 0 30 2 *', duration: 1h}", "no date fits"),
        ("{kind: deny, schedule: '0 0 * * *', duration: 8}", "with its unit"),
        ("{kind: deny, schedule: '0 0 * * *', duration: 1h, timeZone: Berlin}", "Europe/Berlin"),
        ("{kind: deny, schedule: '0 0 * * *', duration: 1h, manualSync: true}", "unknown key `manualSync`"),
    ] {
        assert_error(format!("sync:\n  windows: [{item}]"), &["1.yaml:2", "`sync.windows` item 1", words]);
    }
}

fn any_window() -> impl Strategy<Value = String> {
    let zones = select(&["UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"][..]);
    ("allow|deny", "0|30|\\*/30", "[0-3]|23|\\*|1-3", 1..9, zones).prop_map(|(kind, minute, hour, halves, zone)| {
        format!("{{kind: {kind}, schedule: '{minute} {hour} * * *', duration: {}m, timeZone: {zone}}}", halves * 30)
    })
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// The days are those before one of these zones changes its clocks.
    #[test]
    fn the_next_change_is_the_first_that_a_look_at_each_half_hour_finds(
        items in prop::collection::vec(any_window(), 1..4),
        day in select(&["03-27", "10-30", "04-03", "10-02", "09-04"][..]),
    ) {
        let (windows, start) = (windows(&items.join(", ")), at(&format!("2027-{day}T06:00Z")));
        let times = Vec::from_iter((0..72).map(|step| start + step * 1800));
        let open = Vec::from_iter(times.iter().map(|time| windows.are_open(*time)));
        for index in 0..times.len() {
            let Some(found) = (index..times.len()).find(|later| open[*later] != open[index]) else { break };
            prop_assert_eq!(windows.next_change(times[index] + 1), Some(times[found]));
        }
    }

    #[test]
    fn any_schedule_is_read_or_refused(schedule in "([-0-9*/,?#LW]{1,4}|é|mon|@daily)( [-0-9*/,?]{1,3}){0,4}") {
        let yaml = format!("sync: {{windows: [{{kind: deny, schedule: '{schedule}', duration: 1h}}]}}");
        if let Err(error) = try_load(&[yaml], &[]) {
            prop_assert!(error.to_string().contains("`schedule`"), "{}", error);
        }
    }
}
