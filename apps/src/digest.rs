//! What an app stands on, as digests.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use croft_manifests::Object;
use sha2::{Digest, Sha256};

/// A set of inputs, in whichever order they were read. Clones add to the same set.
#[derive(Clone, Default)]
pub(crate) struct Inputs(Rc<RefCell<BTreeSet<[u8; 32]>>>);

impl Inputs {
    pub fn add(&self, parts: &[&[u8]]) {
        let digest = parts.iter().fold(Sha256::new(), |all, part| all.chain_update(Sha256::digest(part)));
        self.0.borrow_mut().insert(digest.finalize().into());
    }

    /// The digest may be stored where anyone can read it. So too little of a secret goes in to test a guess against.
    pub fn add_object(&self, object: &Object) {
        let hint = &Sha256::digest(object.json())[..2];
        match object.kind() {
            "Secret" => self.add(&[object.to_string().as_bytes(), hint]),
            _ if object.sensitive() => self.add(&[croft_manifests::masked(object).to_string().as_bytes(), hint]),
            _ => self.add(&[object.json().as_bytes()]),
        }
    }

    pub fn digest(&self) -> [u8; 32] {
        self.0.borrow().iter().fold(Sha256::new(), Sha256::chain_update).finalize().into()
    }

    pub fn short_digest(&self) -> u64 {
        self.digest().iter().take(8).fold(0, |short, byte| short << 8 | u64::from(*byte))
    }
}
