use std::time::Duration;

use crate::*;

#[test]
fn probation_lasts_two_minutes_unless_set_and_can_be_switched_off() {
    assert_eq!(settings("").rollouts.probation, Duration::from_secs(120));
    assert_eq!(settings("health: {probation: 0s}").rollouts.probation, Duration::ZERO);
    assert_error("health:\n  probation: 30", &["1.yaml:2", "`health.probation` must be a duration"]);
}

#[test]
fn a_rule_holds_for_a_group_and_a_kind() {
    let yaml =
        "health:\r\n  rules:\r\n  - apiVersion: a.test/v1\r\n    kind: A\r\n    current: >\r\n      status.up\r\n";
    let rules = settings(yaml).rollouts.rules;
    assert_eq!((rules[0].group.as_str(), rules[0].kind.as_str(), &rules[0].failed), ("a.test", "A", &None));
    assert_eq!(rules[0].current.holds(&serde_json::json!({"status": {"up": true}})), Ok(true));
}

#[test]
fn a_bad_rule_is_refused_with_its_place_and_cause() {
    let good = "apiVersion: a.test/v1, kind: A, current: status.up";
    for (rules, cause) in [
        ("{apiVersion: a.test/v1, kind: A}", "item 1 needs `current`"),
        ("{apiVersion: a.test, kind: A, current: x}", "needs a group and a version"),
        ("{apiVersion: v1, kind: Secret, current: x}", "is for Secrets"),
        (&format!("{{{good}, failed: 'status.up =='}}"), "has a `failed` that is not valid CEL, at its line 1"),
        (&format!("{{{good}, failed: true}}"), "needs a string as `failed`"),
        (&format!("{{{good}, ready: x}}"), "unknown key `ready`"),
        (&format!("{{{good}}}, {{{good}}}"), "item 2 is for the same kind"),
    ] {
        assert_error(format!("health:\n  rules: [{rules}]"), &["1.yaml:2", "`health.rules`", cause]);
    }
}
