//! The README's demo.

use std::process::Command;

use croft_tests::prelude::*;

#[test]
fn demo_shows_a_commit_arriving_and_one_hand_edit_undone_and_another_kept() {
    let mut demo = Command::new(croft_test_tools::repository_root().join("scripts/demo"));
    demo.env("CROFT_BIN", croft_binary());
    Outcome::of(demo, "").succeeded().mentions(&[
        "team-a/Deployment/web",
        "The image is now nginx:1.27.1",
        "Undone: the image is nginx:1.27.1",
        "Kept: imagePullPolicy is Always",
    ]);
}
