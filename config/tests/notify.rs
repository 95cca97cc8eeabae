//! The setting `notify`.

use croft_config::NotifyEvent::{self, Drift, Failed, RolledBack};

use crate::{assert_error, settings, try_load};

#[test]
fn a_receiver_gets_all_events_but_drift_unless_it_lists_its_own() {
    let yaml =
        "notify: [{provider: slack, secretName: a}, {provider: teams, secretName: b, events: 'failed, rolledBack'}]";
    let targets = settings(yaml).notify;
    assert!(targets[0].events.len() == NotifyEvent::ALL.len() - 1 && !targets[0].events.contains(&Drift));
    assert_eq!(targets[1].events, [Failed, RolledBack]);
}

#[test]
fn a_bad_item_is_refused_with_its_number_and_the_remedy() {
    for (item, words) in [
        ("{provider: irc, secretName: b}", "slack, teams, discord, webhook"),
        ("{provider: slack}", "needs `secretName`"),
        ("{provider: slack, secretName: b, events: [rollback]}", "rolledBack"),
        ("{provider: slack, secretName: b, events: []}", "empty `events`"),
        ("{provider: slack, secretName: b, channel: ops}", "unknown key `channel`"),
        ("{provider: discord, secretName: a}", "of an earlier one"),
    ] {
        assert_error(format!("notify: [{{provider: slack, secretName: a}}, {item}]"), &["`notify` item 2", words]);
    }
}

#[test]
fn an_address_in_the_wrong_place_is_not_quoted() {
    for item in ["'URL'", "{address: 'URL'}", "{'URL': 1}", "{provider: 'URL'}", "{provider: slack, secretName: 'URL'}"]
    {
        let yaml = format!("notify: [{}]", item.replace("URL", "https://hooks.test/hunter2"));
        assert!(!try_load(&[yaml], &[]).unwrap_err().to_string().contains("hunter2"), "{item}");
    }
}
