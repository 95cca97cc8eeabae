//! `croft identity`.

use croft_tests::prelude::*;

#[test]
fn it_makes_a_key_once_and_prints_only_the_public_half() {
    let t = Tenant::new();
    t.croft.exec(&["identity"]).exited(1).mentions(&["no deploy key", "ssh"]);
    assert!(!t.exists("Secret/croft-git-deploy"));
    t.croft.set("git.url", "git@git.example.com:team/deploy.git");
    let made = t.croft.exec(&["identity"]).succeeded();
    assert!(made.stdout.starts_with("ssh-ed25519 ") && made.stdout.lines().count() == 1);
    assert!(!made.output().contains("PRIVATE"));
    assert_eq!(Outcome::of(t.croft.bare_command(&["identity"]), "").succeeded().stdout, made.stdout);
}
