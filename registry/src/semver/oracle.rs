//! Helm's `semverCompare` is Masterminds' own code, so it is the judge.

use std::fmt::Write;
use std::process::Command;

use proptest::prelude::*;

use super::{Constraint, Version};

const VERSIONS: &str = "0.0.0 0.0.3 0.0.4 0.1.0 0.2.3 0.2.9 0.3.0 1 1.0.0 v1.1.9 1.2 1.2.0 1.2.3 1.02.3 1.2.4 1.3.0 \
    1.4.7 1.5.0 1.10.0 2.0.0 2.1.0 20240101 1.2.0-rc.1 1.2.3-0 1.2.3-beta.2 1.2.3-beta.11 1.3.0-alpine 2.0.0-rc.1";

fn allows(constraint: &str, version: &str) -> bool {
    Constraint::parse(constraint).unwrap().allows(&Version::parse(version).unwrap())
}

#[test]
fn constraints_agree_with_helm() {
    let bounds = "0 0.0 0.0.0 0.0.3 0.2 0.2.3 1 1.x 1.X.3 1.2 v1.2.* 1.2.0 1.2.3 2 1.2-0 1.2.3-beta.2 1-0";
    let signs = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^", ">= "];
    let single = signs.iter().flat_map(|sign| bounds.split(' ').map(move |bound| format!("{sign}{bound}")));
    let joined = "*;x;~*;>=*;>*;>=1.2 <1.4;>=1.0, <2.0;>=1.0,<2.0;~1.2 || ^2;1.2 - 1.4;1 - 1.2.3 || 2;>=1.0.0 !=1.2.3;\
        >=1.2.0-0 <2.0.0-0;>=1.0.0-0 !=1.2.3; ^1 ;1.2.3+build";
    let constraints: Vec<String> = single.chain(joined.split(';').map(str::to_owned)).collect();

    let mut template = String::from("answers: |\n");
    for constraint in &constraints {
        let each = format!("range splitList \" \" {VERSIONS:?}");
        writeln!(template, "  {{{{ {each} }}}}{{{{ semverCompare {constraint:?} . }}}} {{{{ end }}}}").unwrap();
    }
    let chart = tempfile::tempdir().unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: oracle, version: 1.0.0}").unwrap();
    std::fs::write(chart.path().join("templates/answers.yaml"), template).unwrap();
    let output = Command::new(croft_test_tools::program("helm")).arg("template").arg(chart.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let output = String::from_utf8(output.stdout).unwrap();
    let mut answers = output.split_whitespace().filter_map(|word| word.parse::<bool>().ok());
    let mut differences = Vec::new();
    for constraint in &constraints {
        for version in VERSIONS.split(' ') {
            let helm = answers.next().unwrap();
            let unasked = version.contains('-') && !constraint.replace(" - ", " ").contains('-');
            if allows(constraint, version) != (helm && !unasked) {
                differences.push(format!("{constraint} on {version}: Helm says {helm}"));
            }
        }
    }
    assert_eq!(differences, [""; 0]);
}

/// Masterminds changed this after the version that Flux used, so Helm cannot judge it.
#[test]
fn every_term_must_ask_for_pre_releases() {
    assert!(allows(">=1.2.0-0 <2.0.0-0", "1.3.0-rc.1"));
    assert!(!allows(">=1.2.0-0 <2.0.0", "1.3.0-rc.1"));
}

#[test]
fn unknown_words_are_errors() {
    for text in ["", "foo ^1", "^1 ||", ">=", "1.2.3.4", "~1,", ">=1<2", "1 -", ">1 - 2", "V1", "99999999999999999999"]
    {
        assert!(Constraint::parse(text).is_none(), "{text}");
    }
    for text in ["V1.2.3", "1.2.3.4", "1.", "v", "1.2.3-", "1.2.3-a_b", "latest"] {
        assert!(Version::parse(text).is_none(), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_constraint_joined_with_itself_means_the_same(text in "[ 0-2.x,|<>=~^!é-]{0,8}", version in "[0-2](\\.[0-2]){2}") {
        if Constraint::parse(&text).is_some() {
            prop_assert_eq!(allows(&format!("{text} || {text}"), &version), allows(&text, &version));
        }
    }
}
